/* With SOUND at 1 the planted bugs are gone, and only the traps for a careless caller remain. */
#define SOUND 0
