/* Stands between libFuzzer and the harness's own mutators, which it may or may not have. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
__attribute__((weak)) size_t __real_LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
__attribute__((weak)) size_t __real_LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size,
                                                              const uint8_t *second, size_t second_size, uint8_t *out,
                                                              size_t max_size, unsigned seed);

enum { CHAIN_LENGTH = 5 }; /* libFuzzer's -mutate_depth */
enum { CHAINS_PER_JOURNAL_POLL = 128 };
enum { DRAWS_PER_MUTATION = 4, MAX_MUTATIONS_SKIPPED = 5000 };
enum { FINGERPRINT_BYTES = 64 };

static struct {
  uint64_t count, tip; /* the fingerprint of the last mutant */
  int length;
  bool withheld;
} chain;

static uint64_t fingerprint(const uint8_t *data, size_t size) {
  if (size <= 2 * FINGERPRINT_BYTES) return hash(data, size);
  return mix(mix(hash(data, FINGERPRINT_BYTES), hash(data + size - FINGERPRINT_BYTES, FINGERPRINT_BYTES)), size);
}

/* A keeper's libFuzzer has not drawn the random numbers that its worker drew, and the next would repeat them. */
static void skip_spent_randomness(void) {
  if (self.mutations_to_skip > MAX_MUTATIONS_SKIPPED) self.mutations_to_skip = MAX_MUTATIONS_SKIPPED;
  for (; self.mutations_to_skip; self.mutations_to_skip--)
    for (uint8_t draw = 0, scratch = 0; draw < DRAWS_PER_MUTATION; draw++) LLVMFuzzerMutate(&scratch, 1, 1);
}

/* False if the input's turn is passed over. libFuzzer does not say where a chain begins; the input shows it. */
static bool enter_chain(const uint8_t *data, size_t size) {
  uint64_t current = fingerprint(data, size);
  if (current != chain.tip || chain.length == CHAIN_LENGTH) {
    chain.tip = current;
    chain.length = 0;
    chain.withheld = !can_afford(current);
    self.journals_due |= ++chain.count % CHAINS_PER_JOURNAL_POLL == 0;
  }
  return !chain.withheld;
}

static size_t extend_chain(const uint8_t *data, size_t size, enum origin origin) {
  if (size == 0) return 0; /* libFuzzer tries another mutator */
  self.tracing = chain.length == 0;
  self.origin = origin;
  chain.tip = fingerprint(data, size);
  chain.length++;
  return size;
}

/* Short inputs run faster, so they grow a little at a time. */
static size_t mutate(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
  if (__real_LLVMFuzzerCustomMutator) return __real_LLVMFuzzerCustomMutator(data, size, max_size, seed);
  return LLVMFuzzerMutate(data, size, size + size / 2 + 64 < max_size ? size + size / 2 + 64 : max_size);
}

size_t __wrap_LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
  if (self.role == PLAIN) return mutate(data, size, max_size, seed);
  status->loaded = true;
  if (self.journals_due) {
    size_t passed_on = read_finds(data, max_size);
    if (passed_on) return self.tracing = true, passed_on;
    self.journals_due = false;
    skip_spent_randomness();
  }
  size_t postponed = read_backlog(data, max_size);
  if (postponed) return self.origin = POSTPONED, self.tracing = true, postponed;
  if (!enter_chain(data, size)) return extend_chain(data, size, WITHHELD);
  return extend_chain(data, mutate(data, size, max_size, seed ^ next_random()), MUTATED);
}

size_t __wrap_LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                        size_t second_size, uint8_t *out, size_t max_size, unsigned seed) {
  if (!__real_LLVMFuzzerCustomCrossOver) return 0;
  if (self.role == PLAIN)
    return __real_LLVMFuzzerCustomCrossOver(first, first_size, second, second_size, out, max_size, seed);
  if (self.journals_due || !enter_chain(first, first_size)) return 0;
  seed ^= next_random();
  size_t size = __real_LLVMFuzzerCustomCrossOver(first, first_size, second, second_size, out, max_size, seed);
  return extend_chain(out, size, MUTATED);
}
