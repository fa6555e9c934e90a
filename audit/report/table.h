/* uthash, out of memory ending the process as it does everywhere else. */
#pragma once

#include "base/memory.h"

#define uthash_fatal(message) km_out_of_memory()
#include <uthash.h>
