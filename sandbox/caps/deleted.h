/* Files that have lost their names, but take space for as long as the sandbox holds on to them. */
#pragma once

#include "sandbox/caps/tally.h"

/* Only files on the devices that the tally knows are added. */
void km_deleted_add(km_tally *tally);
