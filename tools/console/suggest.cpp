#include "tools/console/suggest.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace ullm::cli {
namespace {

// Insertions, deletions, replacements and swaps of neighbours each cost one.
size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    const std::vector<size_t> two_above = std::exchange(above, row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replacement = a[i - 1] == b[j - 1] ? 0 : 1;
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + replacement});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

std::string_view WithoutSigils(std::string_view word) {
  return word.substr(std::min(word.find_first_not_of("-/"), word.size()));
}

}  // namespace

std::string Suggest(std::string_view typed, std::span<const std::string_view> known) {
  typed = WithoutSigils(typed);
  std::string best;
  if (typed.size() < 2) return best;
  // Two edits turn a short word into an unrelated one.
  size_t least = typed.size() < 7 ? 1 : 2;
  for (const std::string_view candidate : known) {
    const std::string_view name = WithoutSigils(candidate);
    const size_t distance = name.starts_with(typed) ? 0 : EditDistance(typed, name);
    if (distance > least) continue;
    if (distance < std::exchange(least, distance)) best.clear();
    best.append(best.empty() ? "" : " or ").append(candidate);
  }
  return best;
}

}  // namespace ullm::cli
