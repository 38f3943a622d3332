/* A crash costs as much as hundreds of executions, so a corpus of crashing inputs would hold up mutation for minutes.
 * Once many have crashed, the rest of the corpus waits in a backlog, which takes turns with mutation. */
enum { CRASHES_BEFORE_BACKLOG = 50 };
enum { TURNS = 4 }; /* of which mutation has one: any input of the backlog may be a bug of its own */
static const double BACKLOG_TURN_SECONDS = 0.1;

static bool postpone(const uint8_t *data, size_t size, uint64_t input_hash) {
  if (family->crashed_seeds < CRASHES_BEFORE_BACKLOG || !append_to_journal(BACKLOG, data, size)) return false;
  remember(input_hash, WAITING);
  family->backlog_inputs++;
  return true;
}

/* Returns the size of its next input, or 0. Its reader's place is the family's, since a worker dies of what it reads. */
static size_t read_backlog(uint8_t *data, size_t max_size) {
  uint64_t turn = status->cpu_seconds / BACKLOG_TURN_SECONDS;
  if (!family->backlog_inputs || turn % TURNS == TURNS - 1) return 0;
  family->backlog_inputs--;
  return read_journal(BACKLOG, &family->backlog_read, data, max_size);
}
