/* Preloaded and initialised first, so that ASan is running before any other library's constructor.
 * If it starts inside p11-kit's call of newlocale(), the program's own setlocale() deadlocks.
 * Being compiled with the sanitizer is all that it takes.
 */
int start_asan;
