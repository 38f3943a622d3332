/* Which edges are new to this harness, and which to the whole task.
 *
 * Each binary numbers its counters differently, so the task knows an edge by its function's name and its index. */
extern uint8_t __start___sancov_cntrs[] __attribute__((weak)), __stop___sancov_cntrs[] __attribute__((weak));
extern const struct {
  uintptr_t address, starts_function;
} __start___sancov_pcs[] __attribute__((weak));
#define counters __start___sancov_cntrs

typedef uint8_t block __attribute__((vector_size(64), aligned(1)));
enum { NOT_LIBRARY = TASK_EDGE_SLOTS, NEVER_SEEN = 0xFF };

static struct {
  size_t count;
  uint32_t *slots;    /* in the task's map */
  uint8_t *unseen;    /* the bits of each counter that no input has set: roughly libFuzzer's hit-count features */
  uint8_t *unchecked; /* nonzero until an input that reaches the edge has been checked for leaks */
} edges;

struct novelty {
  bool counts;
  uint32_t harness_edges, task_edges;
};

static int by_address(const void *left, const void *right) {
  uintptr_t a = __start___sancov_pcs[*(const uint32_t *)left].address;
  uintptr_t b = __start___sancov_pcs[*(const uint32_t *)right].address;
  return (a > b) - (a < b);
}

static void name_function(const uint32_t *functions, size_t count, uintptr_t address, uint64_t name) {
  size_t low = 0, high = count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (__start___sancov_pcs[functions[middle]].address < address) low = middle + 1;
    else high = middle;
  }
  if (low == count || __start___sancov_pcs[functions[low]].address != address) return;
  size_t edge = functions[low];
  do edges.slots[edge] = mix(mix(name, edge - functions[low]), 0) % TASK_EDGE_SLOTS;
  while (++edge < edges.count && !__start___sancov_pcs[edge].starts_function);
}

static bool is_library_symbol(const char *name) {
  static const char *const others[] = {"LLVMFuzzer", "_ZSt", "_ZNSt", "_ZNKSt", "_ZN9__gnu_cxx", "_ZNK9__gnu_cxx"};
  for (size_t i = 0; i < sizeof others / sizeof *others; i++)
    if (strncmp(name, others[i], strlen(others[i])) == 0) return false;
  return true;
}

static void name_functions(const uint32_t *functions, size_t count, const char *harness_file) {
  int fd = open("/proc/self/exe", O_RDONLY);
  size_t size = lseek(fd, 0, SEEK_END);
  const char *image = mapped(size, PROT_READ, MAP_PRIVATE, fd);
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
  const Elf64_Shdr *sections = (const Elf64_Shdr *)(image + header->e_shoff);
  uintptr_t load_bias = getauxval(AT_ENTRY) - header->e_entry;
  for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
    if (table->sh_type != SHT_SYMTAB) continue;
    const Elf64_Sym *symbols = (const Elf64_Sym *)(image + table->sh_offset);
    const char *file = ""; /* local symbols follow the name of their file */
    for (const Elf64_Sym *symbol = symbols; symbol < symbols + table->sh_size / sizeof *symbol; symbol++) {
      const char *name = image + sections[table->sh_link].sh_offset + symbol->st_name;
      if (ELF64_ST_TYPE(symbol->st_info) == STT_FILE) file = name;
      if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || !is_library_symbol(name)) continue;
      bool is_static = ELF64_ST_BIND(symbol->st_info) == STB_LOCAL && symbol->st_other == STV_DEFAULT;
      if (is_static && strcmp(file, harness_file) == 0) continue;
      uint64_t identity = mix(hash(name, strlen(name)), is_static ? hash(file, strlen(file)) : 0);
      name_function(functions, count, load_bias + symbol->st_value, identity);
    }
  }
  munmap((void *)image, size);
  close(fd);
}

static void index_edges(const char *harness_file) {
  edges.count = __stop___sancov_cntrs - __start___sancov_cntrs;
  edges.slots = map_private(edges.count * sizeof *edges.slots);
  edges.unseen = memset(map_private(edges.count), NEVER_SEEN, edges.count);
  edges.unchecked = memset(map_shared(edges.count), NEVER_SEEN, edges.count);
  uint32_t *functions = map_private(edges.count * sizeof *functions), count = 0;
  for (size_t edge = 0; edge < edges.count; edge++) {
    edges.slots[edge] = NOT_LIBRARY;
    if (__start___sancov_pcs[edge].starts_function) functions[count++] = edge;
  }
  qsort(functions, count, sizeof *functions, by_address);
  name_functions(functions, count, harness_file);
}

static bool counters_meet(const uint8_t *mask) {
  block met = {0};
  size_t edge = 0;
  for (; edge + sizeof met <= edges.count; edge += sizeof met)
    met |= *(const block *)(counters + edge) & *(const block *)(mask + edge);
  for (; edge < edges.count; edge++) met[0] |= counters[edge] & mask[edge];
  return __builtin_reduce_or(met);
}

static bool took_new_edge(void) {
  block met = {0};
  size_t edge = 0;
  for (; edge + sizeof met <= edges.count; edge += sizeof met)
    met |= (block)(*(const block *)(counters + edge) != 0) & *(const block *)(edges.unseen + edge);
  for (; edge < edges.count; edge++) met[0] |= counters[edge] ? edges.unseen[edge] : 0;
  return __builtin_reduce_or(met) & 1;
}

/* libFuzzer then keeps an input for a new edge only, and not for taking a known one more often. */
static void forget_hit_counts(void) {
  for (uint8_t *counter = counters, *end = counters + edges.count; counter < end; counter++) *counter = *counter != 0;
}

static struct novelty observe_edges(void) {
  if (!status->count_hits) forget_hit_counts();
  struct novelty novelty = {counters_meet(edges.unseen)};
  for (size_t edge = 0; novelty.counts && edge < edges.count; edge++) {
    if (!counters[edge]) continue;
    if (edges.unseen[edge] == NEVER_SEEN) {
      uint32_t slot = edges.slots[edge];
      novelty.harness_edges++;
      novelty.task_edges += slot != NOT_LIBRARY && !__c11_atomic_exchange(&task->reached[slot], 1, __ATOMIC_RELAXED);
    }
    edges.unseen[edge] &= ~counters[edge];
  }
  if (novelty.task_edges) task->edges += novelty.task_edges;
  return novelty;
}
