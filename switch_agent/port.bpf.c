// What every port of the fabric does: queue accounting, ECN, trimming and PFC's counts on the way out; impairments, the ECMP hash
// and, on kernels without SRv6, the uSID shift on the way in.
//
// One copy serves a whole lab. A port's id is the classid of its filters. datapath.py mirrors the two structs.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

// The start of the kernel's struct __sk_buff, whose layout is ABI.
struct __sk_buff {
	u32 len, pkt_type, mark, queue_mapping, protocol, vlan_present, vlan_tci, vlan_proto, priority;
	u32 ingress_ifindex, ifindex, tc_index, cb[5], hash, tc_classid;
};

static void *(*const map_lookup)(void *map, const void *key) = (void *)1;
static u64 (*const now_ns)(void) = (void *)5;
static u32 (*const random_u32)(void) = (void *)7;
static long (*const store_bytes)(struct __sk_buff *, u32 offset, const void *from, u32 size, u64 flags) = (void *)9;
static long (*const redirect)(u32 ifindex, u64 flags) = (void *)23;
static long (*const load_bytes)(const struct __sk_buff *, u32 offset, void *to, u32 size) = (void *)26;
static long (*const change_type)(struct __sk_buff *, u32 type) = (void *)32;
static long (*const change_tail)(struct __sk_buff *, u32 length, u64 flags) = (void *)38;
static long (*const set_hash)(struct __sk_buff *, u32 hash) = (void *)48;

#define SECTION(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))
#define ADD(counter, amount) __sync_fetch_and_add(&(counter), amount)
#define NET16(value) __builtin_bswap16(value)

enum { CONTINUE = -1, DROP = 2 }; // TC_ACT_UNSPEC lets the filter of a delay fault run next
enum { IS_HOST = 1, FACES_HOST = 2, TRIMS = 4, MARKS = 8, LIMITED = 16, RESERVES = 32, LOSSLESS = 64 };
enum { DSCP_CONTROL = 48 };
enum { TCP = 6, UDP = 17, IN_IPV6 = 41, SRH = 43, SEGMENT_ROUTING = 4 };
enum { ETHERNET = 14, IPV6 = 40, STUB_BYTES = 128, ROCE_PORT = 4791, PAUSE = 0x8808, PACKET_OTHERHOST = 3 };
enum { RESERVED_PART = 18 }; // 2 packets of the default 36
enum { CONTROL_CLASS = 0x10010, DATA_CLASS = 0x10020 };

enum { LOSS, TRANSIT_LOSS, CORRUPT, MAX_MATCHES = 4 };

struct match {
	u16 least_bytes, most_bytes, data, control;
	u64 chances[3];
};

struct config {
	u32 peer;
	u16 flags, udp_port;
	u32 usid, salt, limit, ecn_min, ecn_max;
	u8 trimmable, resent, trimmed, trimmed_last_hop; // DSCPs
	u64 ps_per_byte; // 0: unshaped
	u64 stall_ns;
	u64 loss, transit_loss, corrupt; // out of 2^32
	u32 most_held, mark_percent; // with PFC
	struct match matches[MAX_MATCHES]; // more of the same three, for some frames only
};

// The queue's depth is `enqueued - drained`. Each data packet carries the value of `enqueued` across the link in its
// hash, and the far end copies that to `drained`. So a packet that vanishes in between, as when the link goes down,
// is written off by the next one that arrives. If nothing arrives by `stale_at`, one more is let in to find out.
struct counters {
	u32 enqueued, drained;
	u64 stale_at;
	u64 tx_packets, tx_bytes, rx_packets, rx_bytes, marks, trims;
	u64 queue_drops;
	u64 link_drops, transit_drops, corrupted; // the fault injector's own account
	u64 queue_peak;
	u64 busy_ns, due_ns; // time spent with a backlog, and what the link rate allows for the bytes sent in it
	u64 tx_local, rx_local; // of the packets, those that no switch forwards
	u64 backlogged_at, bytes_since;
	// With PFC, a data packet carries in its tc_index the port by which it came into a switch. It counts as held by
	// that port until the far end of the next link has seen it. The process in pauser.py writes all but `held`.
	int held, written_off;
	u64 discards; // the watchdog has tripped
	u64 pauses_sent, pauses_received, paused_ns, watchdog_trips, pause_lag_ns;
};

#define PORT_MAP(name, value_type)                                                                                     \
	struct {                                                                                                       \
		int (*type)[2];          /* an array, */                                                               \
		int (*map_flags)[1024];  /* that can be mapped into memory, */                                         \
		int (*max_entries)[1];   /* sized when it is loaded */                                                 \
		u32 *key;                                                                                              \
		value_type *value;                                                                                     \
	} name SECTION(".maps")

PORT_MAP(mrclab_config, struct config);
PORT_MAP(mrclab_counters, struct counters);

struct ipv6 {
	u8 version_class, class_label;
	u16 label, length;
	u8 next, hop_limit;
	u32 source[4];
	u16 destination[8];
};

struct srh {
	u8 next, length, type, segments_left;
};

// Loading, unlike direct access, also works on the frames of packet sockets, which are not linear.
INLINE int read_ipv6(struct __sk_buff *skb, struct ipv6 *ip)
{
	return skb->protocol == NET16(0x86DD) && !load_bytes(skb, ETHERNET, ip, sizeof *ip);
}

// Multicast is the kernel's own link control, which a real switch also sends ahead of data.
INLINE u32 dscp_of(const struct ipv6 *ip)
{
	if (NET16(ip->destination[0]) >= 0xFF00)
		return DSCP_CONTROL;
	return (ip->version_class & 0x0F) << 2 | ip->class_label >> 6;
}

INLINE u32 class_of(struct __sk_buff *skb, const struct ipv6 *ip)
{
	return skb->protocol == NET16(PAUSE) ? DSCP_CONTROL : dscp_of(ip);
}

// Not IPv6, multicast, or from or to a link-local address: it goes over one cable only.
INLINE int is_local(const struct ipv6 *ip)
{
	return !ip->version_class || NET16(ip->destination[0]) >= 0xFE80 || NET16((u16)ip->source[0]) >= 0xFE80;
}

INLINE int is_control(const struct config *port, u32 dscp)
{
	return dscp == DSCP_CONTROL || dscp == port->trimmed || dscp == port->trimmed_last_hop;
}

INLINE int happens(u64 chance)
{
	return chance && random_u32() < chance;
}

INLINE int happens_by_match(struct __sk_buff *skb, const struct ipv6 *ip, const struct config *port, int what)
{
	for (int i = 0; i < MAX_MATCHES && port->matches[i].most_bytes; i++) {
		const struct match *match = &port->matches[i];
		if (match->least_bytes <= skb->len && skb->len <= match->most_bytes &&
		    (is_control(port, class_of(skb, ip)) ? match->control : match->data) && happens(match->chances[what]))
			return 1;
	}
	return 0;
}

// False if the packet has no SRH.
INLINE int read_srh(struct __sk_buff *skb, const struct ipv6 *ip, struct srh *srh)
{
	return ip->next == SRH && !load_bytes(skb, ETHERNET + IPV6, srh, sizeof *srh);
}

INLINE int trim(struct __sk_buff *skb, struct ipv6 *ip, u32 dscp)
{
	struct srh srh;
	u32 size = STUB_BYTES + (read_srh(skb, ip, &srh) ? 8 + 8 * srh.length : 0); // a stub keeps all of its headers
	if (skb->len > size) {
		if (change_tail(skb, size, 0))
			return DROP;
		ip->length = NET16(size - ETHERNET - IPV6); // or the next router drops it
	}
	ip->version_class = 0x60 | dscp >> 2;
	ip->class_label = (ip->class_label & 0x3F) | (dscp & 3) << 6;
	store_bytes(skb, ETHERNET, ip, 8, 0);
	// The qdisc would charge the stub at its old length. Sent to the port afresh, it is measured again.
	return redirect(skb->ifindex, 0);
}

// Counts a data packet against the port that it came in by. False if that port's headroom is used up.
INLINE int hold(struct __sk_buff *skb)
{
	u32 id = skb->tc_index - 1;
	struct config *way_in = map_lookup(&mrclab_config, &id);
	struct counters *count = map_lookup(&mrclab_counters, &id);
	if (!way_in || !count) // the node made it itself
		return 1;
	if (count->held - count->written_off + (int)skb->len > (int)way_in->most_held)
		return 0;
	ADD(count->held, skb->len);
	return 1;
}

INLINE void release(struct __sk_buff *skb)
{
	u32 id = skb->tc_index - 1;
	struct counters *count = map_lookup(&mrclab_counters, &id);
	if (count)
		ADD(count->held, -skb->len);
}

INLINE void mark(struct __sk_buff *skb, struct ipv6 *ip, struct counters *count)
{
	ip->class_label |= 0x30;
	store_bytes(skb, ETHERNET, ip, 2, 0);
	ADD(count->marks, 1);
}

SECTION("tc") int mrclab_egress(struct __sk_buff *skb)
{
	u32 id = skb->tc_classid;
	struct config *port = map_lookup(&mrclab_config, &id);
	struct counters *count = map_lookup(&mrclab_counters, &id);
	if (!port || !count)
		return CONTINUE;

	struct ipv6 ip = {};
	read_ipv6(skb, &ip);
	u32 dscp = port->ps_per_byte ? class_of(skb, &ip) : 0;
	if (is_control(port, dscp)) {
		*(volatile u32 *)&skb->tc_index = 0; // or the compiler merges two stores in a way that Linux refuses
		skb->priority = CONTROL_CLASS;
	} else if (port->flags & LOSSLESS && (count->discards || !hold(skb))) {
		ADD(count->queue_drops, 1);
		return DROP;
	} else if (port->ps_per_byte) {
		u64 now = now_ns();
		u32 drained = *(volatile u32 *)&count->drained;
		u32 depth = *(volatile u32 *)&count->enqueued - drained;
		if (!depth || now > count->stale_at) {
			depth = count->backlogged_at = 0;
			count->stale_at = now + port->stall_ns;
		}
		// The last places are kept for resends. A stub's resend comes back in step with the burst that cost it
		// its place, and could otherwise be trimmed dozens of times while its sender's window runs out.
		int reserves = port->flags & RESERVES && dscp == port->trimmable;
		u32 limit = port->limit - (reserves ? port->limit / RESERVED_PART : 0);
		if (depth && port->flags & LIMITED && depth + skb->len > limit) {
			if (port->flags & TRIMS && (dscp == port->trimmable || dscp == port->resent)) {
				ADD(count->trims, 1);
				return trim(skb, &ip, port->flags & FACES_HOST ? port->trimmed_last_hop : port->trimmed);
			}
			ADD(count->queue_drops, 1);
			return DROP;
		}
		if ((port->flags & (MARKS | LOSSLESS)) == MARKS && ip.class_label & 0x30 && depth > port->ecn_min &&
		    random_u32() % (port->ecn_max - port->ecn_min + 1) < depth - port->ecn_min)
			mark(skb, &ip, count);
		if (depth + skb->len > count->queue_peak)
			count->queue_peak = depth + skb->len;
		set_hash(skb, ADD(count->enqueued, skb->len) + skb->len);
		skb->priority = DATA_CLASS;
	}
	ADD(count->tx_packets, 1);
	ADD(count->tx_bytes, skb->len);
	if (is_local(&ip))
		ADD(count->tx_local, 1);
	return CONTINUE;
}

// A packet has left the queue of the port at the far end.
INLINE void drain(struct __sk_buff *skb, u32 peer_id, struct ipv6 *ip)
{
	struct config *peer = map_lookup(&mrclab_config, &peer_id);
	struct counters *queue = map_lookup(&mrclab_counters, &peer_id);
	if (!peer || !queue || !peer->ps_per_byte)
		return;
	queue->bytes_since += skb->len;
	u32 stamp = skb->hash, advance = stamp - queue->drained;
	if (is_control(peer, class_of(skb, ip)) || !advance || advance > queue->enqueued - queue->drained)
		return;
	u64 now = now_ns();
	if (queue->backlogged_at && advance == skb->len) {
		queue->busy_ns += now - queue->backlogged_at;
		queue->due_ns += queue->bytes_since * peer->ps_per_byte / 1000;
	}
	queue->backlogged_at = stamp == queue->enqueued ? 0 : now;
	queue->bytes_since = 0;
	queue->drained = stamp;
	queue->stale_at = now + peer->stall_ns;

	// A deep queue marks by what a packet leaves behind, so that the news does not wait in that queue.
	u32 depth = queue->enqueued - stamp;
	if ((peer->flags & (MARKS | LOSSLESS)) != (MARKS | LOSSLESS) || !(ip->class_label & 0x30) || depth <= peer->ecn_min)
		return;
	u64 ramp = (u64)(depth - peer->ecn_min) * peer->mark_percent / 100;
	if (depth > peer->ecn_max || random_u32() % (peer->ecn_max - peer->ecn_min + 1) < ramp)
		mark(skb, ip, queue);
}

// Where a packet's UDP header is, behind any outer header and SRH. 0 if it has none.
INLINE u32 find_udp(struct __sk_buff *skb, const struct ipv6 *ip)
{
	u32 offset = ETHERNET + IPV6;
	u8 next = ip->next;
	struct srh srh;
	if (read_srh(skb, ip, &srh)) {
		next = srh.next;
		offset += 8 + 8 * srh.length;
	}
	if (next == IN_IPV6 && !load_bytes(skb, offset + 6, &next, 1))
		offset += IPV6;
	return next == UDP ? offset : 0;
}

// Flips one bit behind the network's headers, where only an end-to-end check can notice.
INLINE int corrupt(struct __sk_buff *skb, const struct ipv6 *ip)
{
	u32 start = (find_udp(skb, ip) ?: ETHERNET + IPV6) + 8, length = skb->len;
	if (length <= start)
		return 0;
	u32 offset = start + random_u32() % (length - start);
	u8 byte;
	if (load_bytes(skb, offset, &byte, 1))
		return 0;
	byte ^= 1 << (random_u32() & 7);
	return !store_bytes(skb, offset, &byte, 1, 0);
}

INLINE u32 mix(u32 hash, u32 word)
{
	hash = (hash ^ word) * 0x85EBCA6B;
	hash = (hash ^ hash >> 13) * 0xC2B2AE35;
	return hash ^ hash >> 16;
}

// The kernel's ECMP takes a hash that is already there. Its own has one random key for the whole machine, so it
// would not repeat from run to run, and every tier would choose alike.
INLINE u32 flow_hash(struct __sk_buff *skb, const struct ipv6 *ip, u32 salt)
{
	u32 ports = 0;
	if (ip->next == UDP || ip->next == TCP)
		load_bytes(skb, ETHERNET + IPV6, &ports, 4);
	u32 hash = mix(mix(salt, ip->next), ports);
	hash = mix(mix(hash, ip->source[1]), ip->source[3]);
	return mix(mix(hash, ip->destination[3]), ip->destination[7]) | 2;
}

INLINE int addressed_to(const struct ipv6 *ip, u32 usid)
{
	const u16 *words = ip->destination;
	return words[0] == NET16(0xFCBB) && words[1] == NET16(0xBB00) && words[2] == NET16(usid);
}

// The address is used up, so the SRH's next one takes its place (RFC 9800). False if there is none.
INLINE int take_next_segment(struct __sk_buff *skb, struct ipv6 *ip)
{
	struct srh srh;
	if (!read_srh(skb, ip, &srh) || srh.type != SEGMENT_ROUTING || !srh.segments_left ||
	    srh.segments_left > srh.length / 2)
		return 0;
	srh.segments_left--;
	return !load_bytes(skb, ETHERNET + IPV6 + 8 + 16 * srh.segments_left, ip->destination, 16) &&
	       !store_bytes(skb, ETHERNET + IPV6, &srh, sizeof srh, 0);
}

INLINE int shift(struct __sk_buff *skb, struct ipv6 *ip, u32 usid)
{
	u16 *words = ip->destination;
	for (int repeat = 0; repeat < 6 && addressed_to(ip, usid); repeat++) {
		if (!(words[3] | words[4] | words[5] | words[6] | words[7])) {
			if (!take_next_segment(skb, ip))
				return DROP;
			continue;
		}
		for (int i = 2; i < 7; i++)
			words[i] = words[i + 1];
		words[7] = 0;
	}
	store_bytes(skb, ETHERNET + 24, words, 16, 0);
	return CONTINUE;
}

SECTION("tc") int mrclab_ingress(struct __sk_buff *skb)
{
	u32 id = skb->tc_classid;
	struct config *port = map_lookup(&mrclab_config, &id);
	struct counters *count = map_lookup(&mrclab_counters, &id);
	if (!port || !count)
		return CONTINUE;

	struct ipv6 ip = {};
	int is_ipv6 = read_ipv6(skb, &ip);
	drain(skb, port->peer, &ip);
	if (port->flags & LOSSLESS) {
		release(skb);
		skb->tc_index = port->flags & IS_HOST ? 0 : id + 1;
	}
	if (happens(port->loss) || happens_by_match(skb, &ip, port, LOSS)) {
		ADD(count->link_drops, 1);
		return DROP;
	}
	ADD(count->rx_packets, 1);
	ADD(count->rx_bytes, skb->len);
	if (is_local(&ip))
		ADD(count->rx_local, 1);
	if (!is_ipv6)
		return CONTINUE;
	if (NET16(ip.destination[0]) < 0xFE80 &&
	    (happens(port->transit_loss) || happens_by_match(skb, &ip, port, TRANSIT_LOSS))) {
		ADD(count->transit_drops, 1);
		return DROP;
	}
	if ((happens(port->corrupt) || happens_by_match(skb, &ip, port, CORRUPT)) && corrupt(skb, &ip))
		ADD(count->corrupted, 1);

	if (port->flags & IS_HOST) {
		// The NIC's packets reach its socket, but the host's own stack must not answer them with ICMP errors.
		u32 udp = find_udp(skb, &ip);
		u16 to_port = 0;
		if (udp && !load_bytes(skb, udp + 2, &to_port, 2) &&
		    (to_port == NET16(ROCE_PORT) || to_port == NET16(port->udp_port)))
			change_type(skb, PACKET_OTHERHOST);
		return CONTINUE;
	}
	if (port->usid && addressed_to(&ip, port->usid))
		return shift(skb, &ip, port->usid);
	set_hash(skb, flow_hash(skb, &ip, port->salt));
	return CONTINUE;
}

char licence[] SECTION("license") = "MIT";
