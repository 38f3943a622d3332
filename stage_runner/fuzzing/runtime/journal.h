/* Passing inputs on: from a worker to its keeper, and among the harnesses of one format.
 *
 * A journal is a file of sizes and inputs that is only appended to. Its readers offer each input to libFuzzer as if
 * it were a mutation, so that it enters a corpus only where it adds coverage. */
enum { OWN, FORMAT, BACKLOG, JOURNALS };
enum { MAX_JOURNAL_BYTES = 64 << 20 };
enum safety { UNKNOWN, SAFE, UNSAFE, WAITING };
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

static void create_journal(int journal) {
  journals[journal].fd = memfd_create("journal", MFD_CLOEXEC);
  fcntl(journals[journal].fd, F_SETFL, O_APPEND);
}

static bool append_to_journal(int journal, const uint8_t *data, uint32_t size) {
  return size && lseek(journals[journal].fd, 0, SEEK_END) < MAX_JOURNAL_BYTES &&
         writev(journals[journal].fd, (struct iovec[]){{&size, sizeof size}, {(void *)data, size}}, 2) > 0;
}

/* Returns the size of the input at `place`, which it moves on, or 0 with `data` untouched. */
static size_t read_journal(int journal, off_t *place, uint8_t *data, size_t max_size) {
  int fd = journals[journal].fd;
  off_t at = *place, end = lseek(fd, 0, SEEK_END);
  uint32_t size;
  if (at >= end || pread(fd, &size, sizeof size, at) != sizeof size || at + sizeof size + size > (size_t)end) return 0;
  *place += sizeof size + size;
  ssize_t got = pread(fd, data, size < max_size ? size : max_size, at + sizeof size);
  return got > 0 ? got : 0;
}

static size_t read_finds(uint8_t *data, size_t max_size) {
  size_t size = read_journal(OWN, &journals[OWN].read, data, max_size);
  return size ? size : read_journal(FORMAT, &journals[FORMAT].read, data, max_size);
}

/* `gain` is what the stage shares out CPU by. Ten finds of one edge promise more than one find of ten. */
static void credit(const uint8_t *data, size_t size, struct novelty novelty, enum origin origin) {
  bool mutated = origin == MUTATED;
  double gain = __builtin_sqrt(novelty.task_edges) + 0.03 * __builtin_sqrt(novelty.harness_edges) * mutated;
  status->gain += mutated ? gain : gain / 4;
  if (novelty.task_edges) append_to_journal(FORMAT, data, size);
  if (origin == LOADED) return; /* the keeper comes to it too */
  remember(hash(data, size), SAFE);
  append_to_journal(OWN, data, size);
  self.journals_due = true;
}
