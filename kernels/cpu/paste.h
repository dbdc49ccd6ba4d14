#pragma once

/* Joins two tokens after expanding them. */
#define PASTE(a, b) PASTE_EXPANDED(a, b)
#define PASTE_EXPANDED(a, b) a##b
