/* What the shared files need to know of a device. */

#define CLB_PREDICTS
#define CLB_ETA_SPACE global
#define clb_load(from) (*(from))
#define clb_store(to, value) (*(to) = (value))
