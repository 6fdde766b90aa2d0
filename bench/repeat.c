/* Calls a function many times, so that a benchmark in Python times no Python. The calling
 * conventions that we run on ignore surplus arguments. */
typedef void Function(void *, void *, void *, void *, void *, void *, void *, void *);

void repeat(long count, Function *function, void *const *a);

void repeat(long count, Function *function, void *const *a)
{
    while (count-- > 0)
        function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
}
