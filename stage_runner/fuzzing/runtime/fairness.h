/* Shares CPU among the corpus's inputs by time rather than by turns.
 *
 * libFuzzer picks an input and executes a short chain of its mutants. Each pick adds an allowance to that input's
 * balance, the chain's time is taken off it, and a pick of an input in debt is passed over. So inputs whose mutants
 * are slow, crash or hang keep a share, but cannot starve the rest. */
static const double ALLOWANCE = 4; /* in typical chains */
static const double FORK_NS = 1e6, SMALLEST_TYPICAL_NS = 2e4;

static double chain_ns;

static void charge(double ns) {
  chain_ns += ns;
  family->balances[family->base] -= ns;
}

static void charge_for_death(void) { family->balances[family->base] -= now_ns() - family->started_ns + FORK_NS; }

static bool can_afford(uint64_t base_fingerprint) {
  /* A step towards each sample tracks the median, which the costly inputs cannot drag up. */
  if (chain_ns) family->typical_chain_ns *= chain_ns > family->typical_chain_ns ? 1.01 : 1 / 1.01;
  if (family->typical_chain_ns < SMALLEST_TYPICAL_NS) family->typical_chain_ns = SMALLEST_TYPICAL_NS;
  chain_ns = 0;
  float *balance = &family->balances[family->base = base_fingerprint % BALANCE_SLOTS];
  if (*balance < 0) *balance += ALLOWANCE * family->typical_chain_ns;
  return *balance >= 0;
}
