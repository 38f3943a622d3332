/* Passing inputs on: from a worker to its keeper, and among the harnesses of one format.
 *
 * A journal is a file of sizes and inputs that is only appended to. Its readers offer each input to libFuzzer as if
 * it were a mutation, so that it enters a corpus only where it adds coverage. */
enum { OWN, FORMAT, JOURNALS };
enum { MAX_JOURNAL_BYTES = 64 << 20 };
enum safety { UNKNOWN, SAFE, UNSAFE };
enum { SAFETY_BITS = 3, SAFETY_PROBES = 32 };

static struct {
  int fd;
  off_t read;
} journals[JOURNALS];

static uint64_t *safety_slot(uint64_t input_hash) {
  uint64_t *slot = NULL;
  for (int probe = 0; probe < SAFETY_PROBES; probe++) {
    slot = &family->safety[((input_hash >> 32) + probe) % SAFETY_SLOTS];
    if (!*slot || (*slot | SAFETY_BITS) == (input_hash | SAFETY_BITS)) break;
  }
  return slot;
}

static void remember(uint64_t input_hash, enum safety safety) {
  *safety_slot(input_hash) = (input_hash & ~(uint64_t)SAFETY_BITS) | safety;
}

static enum safety recall(uint64_t input_hash) {
  uint64_t entry = *safety_slot(input_hash);
  return (entry | SAFETY_BITS) == (input_hash | SAFETY_BITS) ? entry & SAFETY_BITS : UNKNOWN;
}

static void append_to_journal(int journal, const uint8_t *data, uint32_t size) {
  if (size && lseek(journals[journal].fd, 0, SEEK_END) < MAX_JOURNAL_BYTES)
    writev(journals[journal].fd, (struct iovec[]){{&size, sizeof size}, {(void *)data, size}}, 2);
}

/* Returns the size of the next unread input, or 0 with `data` untouched. */
static size_t read_journals(uint8_t *data, size_t max_size) {
  for (int journal = 0; journal < JOURNALS; journal++) {
    int fd = journals[journal].fd;
    off_t at = journals[journal].read, end = lseek(fd, 0, SEEK_END);
    uint32_t size;
    if (at >= end || pread(fd, &size, sizeof size, at) != sizeof size || at + sizeof size + size > (size_t)end)
      continue;
    journals[journal].read += sizeof size + size;
    ssize_t got = pread(fd, data, size < max_size ? size : max_size, at + sizeof size);
    if (got > 0) return got;
  }
  return 0;
}

/* `gain` is what the stage shares out CPU by. Ten finds of one edge promise more than one find of ten. */
static void credit(const uint8_t *data, size_t size, struct novelty novelty, bool mutated) {
  double gain = __builtin_sqrt(novelty.task_edges) + 0.03 * __builtin_sqrt(novelty.harness_edges) * mutated;
  status->gain += mutated ? gain : gain / 4;
  if (novelty.task_edges) append_to_journal(FORMAT, data, size);
  if (!mutated) return;
  remember(hash(data, size), SAFE);
  append_to_journal(OWN, data, size);
  self.journals_due = true;
}
