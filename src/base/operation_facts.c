#include "base/operation_facts.h"

#define ON_BOOL(e) , .takes[FR_KIND_BOOL] = true
#define ON_INT(e) , .takes[FR_KIND_SIGNED] = true, .takes[FR_KIND_UNSIGNED] = true
#define ON_FLOAT(e) , .takes[FR_KIND_FLOAT] = true
#define ON_COMPLEX(e) , .takes[FR_KIND_COMPLEX] = true
#define ON_COSTLY(e) ON_FLOAT(e), .is_costly = true
#define ON_LIBM1(f) ON_COSTLY(f), .function = #f
#define ON_LIBM2 ON_LIBM1
#define FACTS(id, name, operands, result, ...) {#name, operands, FR_GIVES_##result __VA_ARGS__},

const fr_operation_facts fr_operations[FR_OP_END] = {FR_OPERATIONS(FACTS)};
