/* One fault of each kind, named by the input, so that the parser is tested on what real sanitizers print. */
#include <assert.h>
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char table[8];
static char *volatile kept;
static volatile int sink, one = 1, zero = 0;

static char *make(size_t size) { return kept = malloc(size); }
static void drop(char *block) { free(block); }

static void heap_overflow(void) { sink = make(4)[3 + one]; }
static void copy_overflow(void) { memcpy(make(4), table, 4 + one); }
static void stack_overflow(void) { char local[8]; kept = local; kept[7 + one] = 1; }
static void global_overflow(void) { kept = table; sink = kept[7 + one]; }
static void use_after_free(void) { drop(make(4)); sink = *kept; }
static void double_free(void) { drop(make(4)); drop(kept); }
static void bad_free(void) { drop(make(4) + one); }
static void negative_size(void) { memset(make(4), 0, (size_t)-one); }
static void overlap(void) { memcpy(make(8), kept + one, 4 * one); }
static void null_string(void) { sink = (int)strlen(kept); }
static void wild_write(void) { kept = (char *)0x123456789000; *kept = 1; }
static void null_call(void) { ((void (*)(void))kept)(); }
static void null_read(void) { sink = *kept; }
static void signed_overflow(void) { sink = INT_MAX + one; }
static void shift(void) { sink = 1 << (40 * one); }
static void divide(void) { sink = one / zero; }
static void index_range(void) { sink = table[8 * one]; }
static void misaligned(void) { sink = *(int *)(make(8) + one); }
static void leak(void) { *(char **)make(16) = malloc(7); kept = NULL; }
static void assertion(void) { assert(one == zero); }
static void aborts(void) { abort(); }
static void exits(void) { exit(1); }
static void hang(void) { while (one) usleep(1000); }
static void huge(void) { make((size_t)3 << 30); }
static void too_big(void) { make((size_t)1 << 50); }
static void grow(void) { for (int i = 0; i < 100; i++) memset(make(1 << 20), 1, 1 << 20); while (one) usleep(1000); }
static void pong(void);
static void ping(void) { if (one) pong(); sink++; }
static void pong(void) { if (one) ping(); sink--; }
static void recursion(void) { ping(); sink++; }

#define FAULT(name) if (size == strlen(#name) && !memcmp(data, #name, size)) name()

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  FAULT(heap_overflow); FAULT(copy_overflow); FAULT(stack_overflow); FAULT(global_overflow);
  FAULT(use_after_free); FAULT(double_free); FAULT(bad_free); FAULT(negative_size); FAULT(overlap);
  FAULT(null_string); FAULT(wild_write); FAULT(null_call); FAULT(null_read); FAULT(signed_overflow);
  FAULT(shift); FAULT(divide); FAULT(index_range); FAULT(misaligned); FAULT(leak); FAULT(assertion);
  FAULT(aborts); FAULT(exits); FAULT(hang); FAULT(huge); FAULT(too_big); FAULT(grow); FAULT(recursion);
  return 0;
}
