// What each PowerPC instruction needs on a 970: its unit, latency, registers and dispatch slots.
// The figures are from Apple's TN2087 and GCC's power4.md.
#ifndef TOOLS_MEASURE_G5_DECODE_H_
#define TOOLS_MEASURE_G5_DECODE_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>

namespace g5 {

enum Unit : uint8_t { kInt, kLoadStore, kFloat, kPermute, kVectorAlu, kBranch, kUnits };
constexpr std::array<int, kUnits> kUnitCount = {2, 2, 2, 1, 1, 1};

// One numbering for all registers; 0 stands for none.
constexpr int kGpr = 1, kFpr = 33, kVr = 65, kCr = 97, kSpr = 105, kRegisters = 106;

struct Op {
  Unit unit = kInt;
  int latency = 2;
  int out = 0;
  std::array<int, 3> in{};
  int second_out = 0;  // the base of an update form, or the condition field of a record form
  int slots = 1;       // 2 when cracked, 4 when microcoded
  int busy = 1;        // cycles for which the unit takes nothing else
  bool load = false, store = false, conditional = false;
  uint64_t address = 0;
};

inline bool IsOneOf(unsigned value, std::initializer_list<unsigned> list) {
  return std::find(list.begin(), list.end(), value) != list.end();
}

inline Op Load(int out, int base, int index, bool update) {
  Op op{kLoadStore, out < kFpr ? 3 : out < kVr ? 5 : 4, out, {base, index}};
  op.load = true;
  if (update) op.second_out = base, op.slots = 2;
  return op;
}

inline Op Store(int value, int base, int index, bool update) {
  Op op{kLoadStore, 1, 0, {base, index, value}};
  op.store = true;
  if (update) op.second_out = base, op.slots = 2;
  return op;
}

inline Op Record(Op op, bool record) {
  if (record) op.second_out = kCr;
  return op;
}

inline Op Blocking(Op op) {
  op.busy = op.latency - 5;
  return op;
}

// Each case is a list of opcodes, and reads best on one line.
// clang-format off
inline Op DecodeVector(uint32_t word) {
  const int d = kVr + (word >> 21 & 31), a = kVr + (word >> 16 & 31);
  const int b = kVr + (word >> 11 & 31), c = kVr + (word >> 6 & 31);
  const unsigned code = word & 0x7ff;
  switch (word & 0x3f) {
    case 42: return {kVectorAlu, 2, d, {a, b, c}};
    case 43: return {kPermute, 2, d, {a, b, c}};
    case 44: return {kPermute, 2, d, {a, b}};
    case 46: case 47: return {kVectorAlu, 8, d, {a, b, c}};
    case 32 ... 41: return {kVectorAlu, 5, d, {a, b, c}};
    case 8: return {kVectorAlu, 5, d, {a, b}};
    case 10: return {kVectorAlu, code > 1000 ? 2 : 8, d, {code > 200 && code < 1000 ? 0 : a, b}};
    case 12: case 14:
      if (IsOneOf(code, {780, 844, 908})) return {kPermute, 2, d};
      return {kPermute, 2, d, {IsOneOf(code, {524, 588, 652, 526, 590, 654, 718, 846, 974}) ? 0 : a, b}};
    default: return {kVectorAlu, 2, d, {a, b}};
  }
}

inline Op DecodeExtended(uint32_t word) {
  const int rt = word >> 21 & 31, ra = word >> 16 & 31;
  const int t = kGpr + rt, a = kGpr + ra, b = kGpr + (word >> 11 & 31), base = ra ? a : 0;
  const unsigned code = word >> 1 & 0x3ff;
  const bool record = word & 1;
  if (IsOneOf(code, {20, 21, 23, 84, 87, 279, 341, 343, 534, 790})) return Load(t, base, b, false);
  if (IsOneOf(code, {53, 55, 119, 311, 373, 375})) return Load(t, base, b, true);
  if (IsOneOf(code, {535, 567, 599, 631})) return Load(kFpr + rt, base, b, code & 32);
  if (IsOneOf(code, {7, 39, 71, 103, 359})) return Load(kVr + rt, base, b, false);
  if (IsOneOf(code, {6, 38})) return {kLoadStore, 4, kVr + rt, {base, b}};
  if (IsOneOf(code, {149, 150, 151, 214, 215, 407, 662, 918})) return Store(t, base, b, false);
  if (IsOneOf(code, {181, 183, 247, 439})) return Store(t, base, b, true);
  if (IsOneOf(code, {663, 695, 727, 759, 983})) return Store(kFpr + rt, base, b, code & 32);
  if (IsOneOf(code, {135, 167, 199, 231, 487})) return Store(kVr + rt, base, b, false);
  if (IsOneOf(code, {246, 278, 1014})) return {kLoadStore, 1, 0, {base, b}};
  if (IsOneOf(code, {342, 374, 598, 822})) return {kLoadStore, 20, 0, {}, 0, 4, 20};  // dst, dss, sync
  if (IsOneOf(code, {0, 32})) return {kInt, 3, kCr + rt / 4, {a, b}};
  if (IsOneOf(code, {19, 339})) return {kInt, 4, t, {kSpr}, 0, 2};
  if (IsOneOf(code, {144, 467})) return {kInt, 4, kSpr, {t}, 0, 2};
  if (IsOneOf(code, {24, 27, 28, 60, 124, 284, 316, 412, 444, 476, 536, 539, 792, 794})) {
    return Record({kInt, 2, a, {t, b}}, record);
  }
  if (IsOneOf(code, {26, 58, 824, 826, 827, 922, 954, 986})) return Record({kInt, 2, a, {t}}, record);
  if (IsOneOf(code & 511, {9, 11, 73, 75, 233, 235})) return {kInt, 6, t, {a, b}, 0, 1, 4};
  if (IsOneOf(code & 511, {459, 491})) return Blocking({kInt, 36, t, {a, b}});
  if (IsOneOf(code & 511, {457, 489})) return Blocking({kInt, 68, t, {a, b}});
  return Record({kInt, 2, t, {a, IsOneOf(code & 511, {104, 200, 202, 232, 234}) ? 0 : b}}, record);
}

inline Op DecodeFloat(uint32_t word) {
  const int rt = word >> 21 & 31, d = kFpr + rt, a = kFpr + (word >> 16 & 31);
  const int b = kFpr + (word >> 11 & 31), c = kFpr + (word >> 6 & 31);
  switch (word >> 1 & 31) {
    case 0: return {kFloat, 8, kCr + rt / 4, {a, b}};
    case 18: return Blocking({kFloat, 33, d, {a, b}});
    case 22: return Blocking({kFloat, 40, d, {b}});
    case 20: case 21: return {kFloat, 6, d, {a, b}};
    case 25: return {kFloat, 6, d, {a, c}};
    case 23: case 28 ... 31: return {kFloat, 6, d, {a, b, c}};
    default: return {kFloat, 6, d, {b}};
  }
}

inline Op DecodeBranch(uint32_t word) {
  Op op{kBranch, 1};
  if (word >> 26 == 18) return op;
  const unsigned options = word >> 21 & 31;
  if (!(options & 16)) op.in[0] = kCr + (word >> 18 & 7);
  op.conditional = (options & 20) != 20;
  return op;
}

inline Op Decode(uint32_t word) {
  const int rt = word >> 21 & 31, ra = word >> 16 & 31;
  const int t = kGpr + rt, a = kGpr + ra, base = ra ? a : 0;
  const unsigned code = word >> 26;
  switch (code) {
    case 4: return DecodeVector(word);
    case 7: return {kInt, 4, t, {a}, 0, 1, 3};
    case 8: case 12: case 13: return Record({kInt, 2, t, {a}}, code == 13);
    case 10: case 11: return {kInt, 3, kCr + rt / 4, {a}};
    case 14: case 15: return {kInt, 2, t, {base}};
    case 16: case 18: return DecodeBranch(word);
    case 19: return IsOneOf(word >> 1 & 0x3ff, {16, 528}) ? DecodeBranch(word) : Op{};
    case 20: return Record({kInt, 4, a, {t, a}, 0, 2}, word & 1);
    case 21: case 23: case 30: return Record({kInt, 2, a, {t}}, word & 1);
    case 24 ... 29: return word == 0x60000000 ? Op{} : Record({kInt, 2, a, {t}}, code >= 28);
    case 31: return DecodeExtended(word);
    case 32 ... 35: case 40 ... 43: return Load(t, base, 0, code & 1);
    case 36 ... 39: case 44: case 45: return Store(t, base, 0, code & 1);
    case 48 ... 51: return Load(kFpr + rt, base, 0, code & 1);
    case 52 ... 55: return Store(kFpr + rt, base, 0, code & 1);
    case 58: return Load(t, base, 0, word & 1);
    case 62: return Store(t, base, 0, word & 1);
    case 59: case 63: return DecodeFloat(word);
    default: return {kInt, 2, 0, {}, 0, 4};
  }
}

// clang-format on

}  // namespace g5

#endif  // TOOLS_MEASURE_G5_DECODE_H_
