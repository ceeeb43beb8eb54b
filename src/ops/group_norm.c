#include "ops/pick.h"

td_tensor *td_group_norm(td_tensor *x, int64_t groups, td_tensor *weight, td_tensor *bias, double epsilon) {
    TDI_ACCEPT("group_norm", x, weight ? weight : x, bias ? bias : x);
    td_context *context = x->context;
    int64_t batch = td_dim(x, 0), channels = td_dim(x, 1);
    if (td_rank(x) < 2 || groups < 1 || channels % groups)
        return tdi_refuse(context, TD_ERROR_SHAPE,
                          "group_norm: the channels of shape %s do not make %" PRId64 " groups",
                          tdi_show(td_shape(x)).text, groups);
    td_tensor *vectors[] = {weight, bias};
    for (size_t i = 0; i < TDI_COUNT(vectors); i++)
        if (vectors[i] && (td_rank(vectors[i]) != 1 || td_dim(vectors[i], 0) != channels))
            return tdi_refuse(context, TD_ERROR_SHAPE,
                              "group_norm: shape %s does not match the channels of shape %s",
                              tdi_show(td_shape(vectors[i])).text, tdi_show(td_shape(x)).text);

    td_scope scope = td_scope_begin(context);
    for (size_t i = 0; i < TDI_COUNT(vectors); i++)
        if (vectors[i]) vectors[i] = td_reshape(vectors[i], TD_DIMS(groups, channels / groups, 1));
    int64_t pixels = td_size(x) ? td_size(x) / batch / channels : 0;
    td_tensor *grouped = td_reshape(x, TD_DIMS(batch, groups, channels / groups, pixels));
    td_tensor *result = td_layer_norm(grouped, TD_DIMS(2, 3), vectors[0], vectors[1], epsilon);
    return td_scope_end(scope, td_reshape(result, td_shape(x)));
}
