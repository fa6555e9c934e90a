/* Turns the pieces of an HTTP/1 head, as llhttp gave them, into a km_head whose framing is beyond doubt. */
#pragma once

#include "proxy/wire/h1_reader.h"

KM_RESULT km_h1_head_finish(km_h1_reader *reader, km_error *fault);
