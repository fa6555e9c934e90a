/* What an operator may ask about approvals (docs/control.md). */
#pragma once

#include "proxy/operate/errand.h"

km_errand_step km_op_pending, km_op_approve, km_op_deny;
