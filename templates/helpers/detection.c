//: mg_rounded_double
/* Keeps the compiler from fusing a product into a sum, which would round differently from core to core. */
MG_INLINE double mg_rounded_double(double value)
{
    const volatile double stored = value;
    return stored;
}

//: mg_exponential
/* e^x to within the last bits of a double: a series for the rest of x after a multiple of ln 2. */
MG_INLINE double mg_exponential(double x)
{
    static const double terms[] = {1. / 479001600, 1. / 39916800, 1. / 3628800, 1. / 362880, 1. / 40320, 1. / 5040,
                                   1. / 720, 1. / 120, 1. / 24, 1. / 6, 1. / 2, 1, 1};
    double rest, sum = terms[0], power = x < 0 ? 0.5 : 2;
    int32_t twos;
    if (!(x > -700 && x < 700)) return x > 0 ? 1e304 : x < 0 ? 1e-304 : x;
    twos = (int32_t)(mg_rounded_double(x * 1.4426950408889634) + (x < 0 ? -0.5 : 0.5));
    rest = x - twos * (45426. / 65536) - mg_rounded_double(twos * 1.4286068203094173e-6);
    for (int i = 1; i < 13; i++) sum = mg_rounded_double(sum * rest) + terms[i];
    for (twos = twos < 0 ? -twos : twos; twos; twos >>= 1, power *= power)
        if (twos & 1) sum *= power;
    return sum;
}

//: mg_decode_edges
/* Sets edges[0] and edges[2], a box's ends along one axis. It computes in double, as TFLite Micro does. */
MG_SHARED void mg_decode_edges(float *edges, double shift, double growth, float anchor_centre, float anchor_size)
{
    const float centre = (float)(mg_rounded_double(shift * (double)anchor_size) + (double)anchor_centre);
    const float half = (float)(0.5 * mg_exponential(growth) * (double)anchor_size);
    edges[0] = centre - half;
    edges[2] = centre + half;
}

//: mg_box_overlap
/* Intersection over union. Each box is its top, left, bottom and right. */
MG_INLINE float mg_box_overlap(const float *a, const float *b)
{
    const float height = (b[2] < a[2] ? b[2] : a[2]) - (a[0] < b[0] ? b[0] : a[0]);
    const float width = (b[3] < a[3] ? b[3] : a[3]) - (a[1] < b[1] ? b[1] : a[1]);
    float area_a, area_b, shared;
    if (!(height > 0 && width > 0)) return 0;
    area_a = mg_rounded((a[2] - a[0]) * (a[3] - a[1]));
    area_b = mg_rounded((b[2] - b[0]) * (b[3] - b[1]));
    shared = mg_rounded(height * width);
    return area_a <= 0 || area_b <= 0 ? 0 : shared / (area_a + area_b - shared);
}
