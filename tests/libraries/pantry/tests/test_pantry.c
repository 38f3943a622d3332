#include "../pantry.h"

int main(void) {
  pantry_init();
  pantry_free(pantry_parse("1[23]4", 6, PANTRY_STRICT));
  return pantry_sum("is", 1, "four") != 5;
}
