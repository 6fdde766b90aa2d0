#include "runtime/collectives/mail.h"

#include "base/integer.h"
#include "base/memory.h"

/* MPI counts in ints, and the time limit starts afresh with each message. */
enum { LARGEST_MESSAGE = 64 << 20 };

/* A device is at one meeting at a time, and two devices go to those that they share in the same
 * order. So the first member in each of two processes tell apart the meetings that those hold at
 * once. */
static void list_peers(Mail *mail)
{
    const Meeting *meeting = mail->meeting;
    for (int i = 0; i < meeting->group.count; i++) {
        const Party *party = meeting_party(meeting, i);
        int peer = mail->peer_count - 1;
        while (peer >= 0 && mail->peers[peer].process != party->process)
            peer--;
        if (peer < 0) {
            peer = mail->peer_count++;
            mail->peers[peer] =
                (Peer){party->process, party->id - job_first_device(meeting->job, party->process)};
        }
        mail->peer_of[i] = peer;
        mail->own_peer = party->device ? peer : mail->own_peer;
    }
    Peer own = mail->peers[mail->own_peer];
    for (Peer *peer = mail->peers; peer < mail->peers + mail->peer_count; peer++)
        peer->tag = peer->process < own.process ? peer->tag * MAX_DEVICES + own.tag
                                                : own.tag * MAX_DEVICES + peer->tag;
}

Status mail_with(const Meeting *meeting, Status (*body)(Mail *mail))
{
    size_t count = (size_t)meeting->group.count;
    Mail mail = {meeting, .peers = memory_allocate_zeroed(count, sizeof(Peer) + sizeof(int))};
    if (!mail.peers)
        return status_out_of_memory();
    mail.peer_of = (int *)(mail.peers + count);
    list_peers(&mail);
    Status status = body(&mail);
    memory_free(mail.messages);
    memory_free(mail.peers);
    return status;
}

static void push(Mail *mail, Message message)
{
    if (mail->count == mail->capacity) {
        int capacity = 2 * mail->capacity + 16;
        Message *grown = memory_reallocate(mail->messages, (size_t)capacity * sizeof *grown);
        mail->lacks_memory |= !grown;
        if (!grown)
            return;
        mail->messages = grown;
        mail->capacity = capacity;
    }
    mail->messages[mail->count++] = message;
}

/* Before its first data, each side sends the collective's signature, which the other checks. */
static void add(Mail *mail, Peer *peer, bool is_sent, char *data, int64_t size)
{
    if (size > 0 && !peer->is_greeted) {
        const uint64_t *own = &mail->meeting->collective->signature;
        push(mail, (Message){peer->process, peer->tag, false, &peer->signature, sizeof *own, own});
        push(mail, (Message){peer->process, peer->tag, true, (void *)own, sizeof *own});
        peer->is_greeted = true;
    }
    for (int64_t at = 0; at < size; at += LARGEST_MESSAGE)
        push(mail, (Message){peer->process, peer->tag, is_sent, data + at,
                             (int)min_int(size - at, LARGEST_MESSAGE)});
}

void mail_send(Mail *mail, int peer, const void *data, int64_t size)
{
    add(mail, &mail->peers[peer], true, (char *)data, size);
}

void mail_receive(Mail *mail, int peer, void *data, int64_t size)
{
    add(mail, &mail->peers[peer], false, data, size);
}

Status mail_deliver(Mail *mail)
{
    int count = mail->count;
    mail->count = 0;
    if (mail->lacks_memory)
        return status_out_of_memory();
    return count ? job_exchange(mail->meeting->job, count, mail->messages, mail->meeting->cancelled)
                 : STATUS_OK;
}
