/* The actions of parka alter that change a table's stored settings, its type and its version. */
#include "alter.h"

const alter_action alter_settings[] = {
    {0},
};
