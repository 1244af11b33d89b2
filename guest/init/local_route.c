#include "guest/init/local_route.h"

#include <arpa/inet.h>
#include <linux/rtnetlink.h>

#include "guest/wire/io.h"

#define LOOPBACK_INDEX 1

bool vs_route_here(uint32_t network, uint8_t prefix_length, uint8_t table)
{
    struct {
        struct nlmsghdr header;
        struct rtmsg route;
        struct {
            struct rtattr head;
            uint32_t value;
        } device, destination;
    } request = {
        {sizeof request, RTM_NEWROUTE, NLM_F_REQUEST | NLM_F_CREATE | NLM_F_ACK},
        {AF_INET, prefix_length, .rtm_table = table, RTPROT_BOOT, RT_SCOPE_HOST, RTN_LOCAL},
        {{sizeof request.device, RTA_OIF}, LOOPBACK_INDEX},
        {{sizeof request.destination, RTA_DST}, htonl(network)}};
    struct {
        struct nlmsghdr header;
        struct nlmsgerr outcome;
    } reply;
    vs_autofd int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

    return send(fd, &request, sizeof request, 0) > 0 &&
           recv(fd, &reply, sizeof reply, 0) == sizeof reply && !(errno = -reply.outcome.error);
}
