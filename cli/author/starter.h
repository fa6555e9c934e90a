/* The policy that `init` writes. Only a preset, whose hosts are built in, is ever given a key: whatever else
 * the clues suggest is commented out. */
#pragma once

#include "base/buffer.h"
#include "cli/author/clues.h"

void km_starter_write(const km_clues *clues, km_buffer *out);
