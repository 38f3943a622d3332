/* libFuzzer records the operands of every comparison, to use in later mutations. That can be half the cost of an
 * execution, and a few executions fill its tables as well as all, so the rest skip it. Each wrapper ends in a tail
 * call, which leaves libFuzzer the library's address as the caller's. */
#define GATE(name, first_type, second_type)                                                                        \
  void __real___sanitizer_cov_trace_##name(first_type, second_type);                                               \
  void __wrap___sanitizer_cov_trace_##name(first_type first, second_type second) {                                 \
    if (__builtin_expect(self.tracing, false)) __real___sanitizer_cov_trace_##name(first, second);                 \
  }

GATE(cmp1, uint8_t, uint8_t)
GATE(cmp2, uint16_t, uint16_t)
GATE(cmp4, uint32_t, uint32_t)
GATE(cmp8, uint64_t, uint64_t)
GATE(const_cmp1, uint8_t, uint8_t)
GATE(const_cmp2, uint16_t, uint16_t)
GATE(const_cmp4, uint32_t, uint32_t)
GATE(const_cmp8, uint64_t, uint64_t)
GATE(switch, uint64_t, uint64_t *)
