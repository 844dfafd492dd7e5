/* The last file before a user's source. Build options have given math/real.h's types names that
 * begin with clb_, and this leaves the short ones to the user. */
#undef clb_real /* the macro, which would capture a declaration such as clb_real (*rows)[4] */
#undef real
#undef real2
#undef real4
#undef real8
#undef real16
