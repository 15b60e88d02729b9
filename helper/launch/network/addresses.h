/* The addresses of a private network. They are the same in every sandbox, and on no real link. */
#pragma once

#define PRIVATE_RANGE "169.254.2.0/29"
#define PRIVATE_PREFIX "29"
#define PRIVATE_ADDRESS "169.254.2.1"
#define PRIVATE_GATEWAY "169.254.2.2"
#define PRIVATE_NAMESERVER "169.254.2.3" /* stands for one on the host's loopback */
#define PRIVATE_ADDRESS6 "fd73:6e64:6c6b::1"
#define PRIVATE_GATEWAY6 "fe80::1"
