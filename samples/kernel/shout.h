/* The protocol of the sample server. A call lends a page of text and gives its length; the reply gives the
 * number of letters changed, and the number of calls served so far. */
#pragma once

enum { SHOUT_LEN };
enum { SHOUT_CHANGED, SHOUT_CALLS };
