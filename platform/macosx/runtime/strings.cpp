// The searches and comparisons behind std::string. <cstring> stays out, as it overloads memchr.
#include <cstddef>

extern "C" {

int memcmp(const void* left, const void* right, size_t size) {
  const auto* a = static_cast<const unsigned char*>(left);
  const auto* b = static_cast<const unsigned char*>(right);
  for (size_t i = 0; i < size; ++i) {
    if (a[i] != b[i]) return a[i] - b[i];
  }
  return 0;
}

const void* memchr(const void* bytes, int value, size_t size) {
  const auto* at = static_cast<const unsigned char*>(bytes);
  for (size_t i = 0; i < size; ++i) {
    if (at[i] == static_cast<unsigned char>(value)) return at + i;
  }
  return nullptr;
}

size_t strlen(const char* text) {
  size_t size = 0;
  while (text[size] != 0) ++size;
  return size;
}

int strcmp(const char* left, const char* right) {
  for (; *left != 0 && *left == *right; ++left) ++right;
  return static_cast<unsigned char>(*left) - static_cast<unsigned char>(*right);
}

char* strncpy(char* to, const char* from, size_t size) {
  for (size_t i = 0; i < size; ++i) to[i] = *from != 0 ? *from++ : '\0';
  return to;
}

}  // extern "C"
