// Calls a library's functions on behalf of a test, so that an emulator can run them. Both sides
// map one file at one address. Each request is a 64-byte name and nine words; each reply a word.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

typedef int64_t word;
typedef word function(word, word, word, word, word, word, word, word, word);

int main(int count, char** arguments) {
  if (count != 5) return 2;
  void* library = dlopen(arguments[1], RTLD_NOW);
  void* address = (void*)strtoull(arguments[3], NULL, 10);
  size_t size = strtoull(arguments[4], NULL, 10);
  int file = open(arguments[2], O_RDWR);
  if (!library || mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) != address)
    return 1;
  struct {
    char name[64];
    word a[9];
  } request;
  while (fread(&request, sizeof request, 1, stdin) == 1) {
    word* a = request.a;
    word result = ((function*)dlsym(library, request.name))(a[0], a[1], a[2], a[3], a[4], a[5],
                                                            a[6], a[7], a[8]);
    fwrite(&result, sizeof result, 1, stdout);
    fflush(stdout);
  }
  return 0;
}
