/* The product's version. */
#pragma once

#define KM_VERSION "0.1.0"
