/* The op `token`. */
#pragma once

#include "proxy/operate/errand.h"

km_errand_step km_op_token;
