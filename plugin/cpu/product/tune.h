#include <stdlib.h>
#define TUNE2(name, value) (getenv("T_" #name) ? atol(getenv("T_" #name)) : (value))
#define TUNE(name) (getenv("T_" #name) ? atol(getenv("T_" #name)) : (name))
