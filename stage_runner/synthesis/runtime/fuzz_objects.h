/* The objects that calls have made, and who owns them. Part of fuzz_support.h.
 * A call is only given objects that it may use, so the harness is correct without a sanitizer. */

enum { FUZZ_MAX_SLOTS = 320, FUZZ_NULL_OBJECT = 255, FUZZ_MAX_LOG = 256 };

/* What a call asks of an object; FUZZ_NULLABLE is the first bit. */
enum {
  FUZZ_READ = 0,
  FUZZ_CHANGE = 2,  /* nothing else points into it */
  FUZZ_WHOLE = 4,   /* the harness owns it, and may give it away */
  FUZZ_PART = 8,    /* it belongs to another object */
  FUZZ_APART = 16,  /* unrelated to the call's other objects, so that nothing goes under its own descendant */
  FUZZ_PARENT = 32, /* the one that the previous object came from */
};

typedef void (*fuzz_destructor)(void *object, void *parent);

typedef struct {
  void *pointer; /* null once it is gone */
  fuzz_destructor destroy;
  int type;
  int owner;  /* the slot that it lives and dies with: itself, unless it is borrowed */
  int parent; /* the slot that it came from, or -1 */
  int family; /* objects that may point to each other */
  int pinned; /* when something began to point into it; 0 if nothing does */
  int held;   /* a younger object needs it to stay */
  int spent;  /* fit only to be destroyed */
  int constant;
} fuzz_slot;

static struct {
  fuzz_slot all[FUZZ_MAX_SLOTS];
  int count, pins, picked_count, logged;
  struct {
    int slot;
    void *pointer;
  } picked[FUZZ_MAX_FIELDS];
  struct {
    int call, slot;
  } log[FUZZ_MAX_LOG];
} fuzz_slots;

/* Each harness defines it: `object` as another type, or null. */
static void *fuzz_convert(void *object, int from, int to);

FUZZ_HELPER void *fuzz_if_usable(int index, int type, int use) {
  const fuzz_slot *slot = &fuzz_slots.all[index];
  if (!slot->pointer || slot->spent) return NULL;
  if (use & FUZZ_CHANGE && (slot->constant || fuzz_slots.all[slot->owner].pinned)) return NULL;
  if (use & FUZZ_WHOLE && (!slot->destroy || slot->held || slot->pinned)) return NULL;
  if (use & FUZZ_PART && slot->owner == index) return NULL;
  for (int i = 0; use & FUZZ_APART && i < fuzz_slots.picked_count; i++)
    if (fuzz_slots.all[fuzz_slots.picked[i].slot].family == slot->family) return NULL;
  return slot->type == type ? slot->pointer : fuzz_convert(slot->pointer, slot->type, type);
}

/* The field counts usable objects back from the youngest. */
FUZZ_HELPER int fuzz_choose(int choice, int type, int use) {
  int usable[FUZZ_MAX_SLOTS], count = 0;
  if (use & FUZZ_PARENT) {
    if (!fuzz_slots.picked_count) return -1;
    int child = fuzz_slots.picked[fuzz_slots.picked_count - 1].slot, parent = fuzz_slots.all[child].parent;
    if (fuzz_slots.all[child].owner == child) use &= ~FUZZ_CHANGE; /* the two are meant to be used together */
    return parent >= 0 && fuzz_if_usable(parent, type, use) ? parent : -1;
  }
  choice += fuzz.attempt;
  for (int index = fuzz_slots.count; index-- > 0 && count <= choice;)
    if (fuzz_if_usable(index, type, use)) usable[count++] = index;
  return count && fuzz.attempt < count + fuzz_slots.picked_count * FUZZ_GUARD_ATTEMPTS ? usable[choice % count] : -1;
}

#ifndef FUZZ_CHOOSE
#define FUZZ_CHOOSE fuzz_choose
#endif

FUZZ_HELPER void *fuzz_object(int field, int type, int use) {
  int choice = (int)(fuzz_raw(field, 0) & 255);
  if (choice == FUZZ_NULL_OBJECT && use & FUZZ_NULLABLE) {
    fuzz_trace("#null %d\n", field);
    return NULL;
  }
  int index = fuzz.refused ? -1 : FUZZ_CHOOSE(choice, type, use);
  if (index < 0) {
    fuzz.refused = 1;
    return NULL;
  }
  fuzz_trace("#object %d %d %p\n", field, index, fuzz_slots.all[index].pointer);
  fuzz_slots.picked[fuzz_slots.picked_count].slot = index;
  return fuzz_slots.picked[fuzz_slots.picked_count++].pointer = fuzz_if_usable(index, type, FUZZ_READ);
}

/* The slot of one of this call's arguments, or -1. */
FUZZ_HELPER int fuzz_slot_of(const void *object) {
  for (int i = 0; i < fuzz_slots.picked_count; i++)
    if (object && fuzz_slots.picked[i].pointer == object) return fuzz_slots.picked[i].slot;
  return -1;
}

FUZZ_HELPER fuzz_slot *fuzz_keep(const void *object, int type, const void *from) {
  fuzz_trace("#keep %d %p\n", object ? fuzz_slots.count : -1, object);
  if (!object) {
    fuzz.stop_repeating = 1;
    return NULL;
  }
  int index = fuzz_slots.count++;
  fuzz_slot fresh = {(void *)object, NULL, type, index, fuzz_slot_of(from), index, 0, 0, 0, 0};
  fuzz_slots.all[index] = fresh;
  return &fuzz_slots.all[index];
}

/* ---- What a call did ---- */

FUZZ_HELPER void fuzz_own(const void *object, int type, const void *from, fuzz_destructor destroy) {
  fuzz_slot *slot = fuzz_keep(object, type, from);
  if (slot) slot->destroy = destroy;
}

FUZZ_HELPER void fuzz_borrow(const void *object, int type, const void *from, int constant) {
  fuzz_slot *slot = fuzz_keep(object, type, from);
  if (!slot) return;
  slot->constant = constant;
  if (slot->parent < 0) return;
  slot->owner = fuzz_slots.all[slot->parent].owner;
  slot->family = fuzz_slots.all[slot->parent].family;
  /* What a cursor hands out may really be part of the object that it points into. */
  int source = fuzz_slots.all[slot->owner].parent;
  slot->constant |= fuzz_slots.all[slot->parent].constant || (source >= 0 && fuzz_slots.all[fuzz_slots.all[source].owner].pinned);
}

/* The call's arguments, and `result` if it was just kept, may now point to each other. */
FUZZ_HELPER void fuzz_relate(const void *result) {
  if (!fuzz_slots.picked_count) return;
  int family = fuzz_slots.all[fuzz_slots.picked[0].slot].family;
  if (result) fuzz_slots.all[fuzz_slots.count - 1].family = family;
  for (int i = 1; i < fuzz_slots.picked_count; i++) {
    int other = fuzz_slots.all[fuzz_slots.picked[i].slot].family;
    for (int index = 0; index < fuzz_slots.count; index++)
      if (fuzz_slots.all[index].family == other) fuzz_slots.all[index].family = family;
  }
}

/* Borrowed objects may have been freed or moved, apart from `survivor`. */
FUZZ_HELPER void fuzz_forget_borrowed(const void *survivor) {
  int kept = fuzz_slot_of(survivor);
  for (int index = 0; index < fuzz_slots.count; index++)
    if (index != kept && fuzz_slots.all[index].owner != index) fuzz_slots.all[index].pointer = NULL;
}

/* It was freed, or belongs to another object now. */
FUZZ_HELPER void fuzz_gone(const void *object) {
  int gone = fuzz_slot_of(object);
  for (int index = 0; gone >= 0 && index < fuzz_slots.count; index++)
    if (index == gone || fuzz_slots.all[index].owner == gone) fuzz_slots.all[index].pointer = NULL;
}

/* It was cut loose from its owner. */
FUZZ_HELPER void fuzz_adopt(const void *object, fuzz_destructor destroy) {
  int index = fuzz_slot_of(object);
  if (index < 0 || fuzz_slots.all[index].owner == index) return;
  fuzz_slot *slot = &fuzz_slots.all[index];
  slot->pointer = (void *)object;
  slot->owner = index;
  slot->parent = -1;
  slot->destroy = destroy;
}

FUZZ_HELPER void fuzz_pin_slot(int index) {
  fuzz_slot *slot = &fuzz_slots.all[fuzz_slots.all[index].owner];
  if (slot->parent >= 0 && fuzz_slots.all[slot->parent].held) fuzz_pin_slot(slot->parent);
  if (!slot->pinned) slot->pinned = ++fuzz_slots.pins;
}

/* Another object points into it: from now on it is only read, and it is destroyed last. */
FUZZ_HELPER void fuzz_pin(const void *object) {
  if (fuzz_slot_of(object) >= 0) fuzz_pin_slot(fuzz_slot_of(object));
}

/* The call leaves its objects, and what it made, fit only to be read. */
FUZZ_HELPER void fuzz_freeze(int made) {
  for (int index = 0; index < fuzz_slots.count; index++)
    for (int i = 0; i < fuzz_slots.picked_count; i++)
      if (fuzz_slots.all[index].owner == fuzz_slots.all[fuzz_slots.picked[i].slot].owner) fuzz_slots.all[index].constant = 1;
  if (made) fuzz_slots.all[fuzz_slots.count - 1].constant = 1;
}

/* After an error an object can say what went wrong, but must not be asked to go on. */
FUZZ_HELPER void fuzz_failed(void) {
  if (fuzz_slots.picked_count) fuzz_slots.all[fuzz_slots.picked[0].slot].constant = 1;
  fuzz.stop_repeating = 1;
}

FUZZ_HELPER void fuzz_spend_newest(const void *object) {
  if (object) fuzz_slots.all[fuzz_slots.count - 1].spent = 1;
}

FUZZ_HELPER void fuzz_hold_object(const void *object) {
  if (fuzz_slot_of(object) >= 0) fuzz_slots.all[fuzz_slot_of(object)].held = 1;
}

FUZZ_HELPER void fuzz_spend(const void *object) {
  if (fuzz_slot_of(object) >= 0) fuzz_slots.all[fuzz_slot_of(object)].spent = 1;
}

/* After a jump or an exception, nothing is known of the call's objects. */
FUZZ_HELPER void fuzz_abandon_call(void) {
  fuzz_trace("#escape\n");
  for (int i = 0; i < fuzz_slots.picked_count; i++) fuzz_spend(fuzz_slots.picked[i].pointer);
  fuzz_forget_borrowed(NULL);
  fuzz.stop_repeating = 1;
}

/* Notes the call on its first object, or else on the one that it made. */
FUZZ_HELPER void fuzz_log_call(int call, int made) {
  int slot = fuzz_slots.picked_count ? fuzz_slots.picked[0].slot : made ? fuzz_slots.count - 1 : -1;
  for (int i = 0; i < fuzz_slots.logged; i++)
    if (fuzz_slots.log[i].call == call && fuzz_slots.log[i].slot == slot) return;
  if (slot < 0 || fuzz_slots.logged == FUZZ_MAX_LOG) return;
  fuzz_slots.log[fuzz_slots.logged].call = call;
  fuzz_slots.log[fuzz_slots.logged++].slot = slot;
}

/* Whether that call was already made on an object related to this call's. */
FUZZ_HELPER int fuzz_after(int call) {
  for (int i = 0; i < fuzz_slots.logged; i++)
    for (int j = 0; fuzz_slots.log[i].call == call && j < fuzz_slots.picked_count; j++)
      if (fuzz_slots.all[fuzz_slots.log[i].slot].family == fuzz_slots.all[fuzz_slots.picked[j].slot].family) return 1;
  return 0;
}

FUZZ_HELPER void fuzz_destroy(int index) {
  fuzz_slot *slot = &fuzz_slots.all[index];
  if (!slot->pointer || !slot->destroy) return;
  fuzz_trace("#destroy %d %d\n", index, slot->parent);
  slot->destroy(slot->pointer, slot->parent < 0 ? NULL : fuzz_slots.all[slot->parent].pointer);
  slot->pointer = NULL;
}

/* Youngest first, and whatever others point into after them. */
FUZZ_HELPER void fuzz_destroy_objects(void) {
  for (int index = fuzz_slots.count; index-- > 0;)
    if (!fuzz_slots.all[index].pinned) fuzz_destroy(index);
  for (; fuzz_slots.pins; fuzz_slots.pins--)
    for (int index = 0; index < fuzz_slots.count; index++)
      if (fuzz_slots.all[index].pinned == fuzz_slots.pins) fuzz_destroy(index);
  /* Leave no pointer behind that would hide a leak. */
  memset(fuzz_slots.all, 0, (size_t)fuzz_slots.count * sizeof(fuzz_slot));
  memset(fuzz_slots.picked, 0, sizeof fuzz_slots.picked);
  fuzz_slots.count = fuzz_slots.logged = 0;
}
