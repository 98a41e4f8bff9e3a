#include "tests/support/command.h"
