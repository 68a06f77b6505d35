#include <xed.h>

int translate() { return xed_decode() + 20; }
