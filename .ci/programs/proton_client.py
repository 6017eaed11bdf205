"""Management, outcomes and a message of many frames through Qpid Proton, which speaks AMQP 1.0."""

import os
import uuid

from proton import Delivery, Message, SSLDomain, symbol
from proton.reactor import AtMostOnce, LinkOption
from proton.utils import BlockingConnection


class Paired(LinkOption):
    def apply(self, link):
        link.source.address = link.target.address = "/management"
        link.properties = {symbol("paired"): True}


def trusting(authority):
    domain = SSLDomain(SSLDomain.MODE_CLIENT)
    domain.set_trusted_ca_db(authority)
    # Proton matches only host names, and the certificate is for an address.
    domain.set_peer_authentication(SSLDomain.VERIFY_PEER)
    return domain


url = os.environ["AMQP_URL"]
tls = trusting(os.environ["CA_FILE"]) if url.startswith("amqps") else None
connection = BlockingConnection(url, timeout=20, ssl_domain=tls)
requests = connection.create_sender("/management", name="pair", options=[Paired(), AtMostOnce()])
responses = connection.create_receiver("/management", name="pair", credit=10, options=[Paired(), AtMostOnce()])


def manage(method, path, body):
    request = Message(id=uuid.uuid4(), address=path, subject=method, reply_to="$me", body=body)
    requests.send(request)
    response = responses.receive()
    assert response.correlation_id == request.id
    return response.subject, response.body


rules = {"x-queue-type": "quorum", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "proton.dead"}
assert manage("PUT", "/queues/proton.dead", {"durable": True})[0] == "201"
status, queue = manage("PUT", "/queues/proton", {"durable": True, "arguments": rules})
assert (status, queue["type"]) == ("201", "quorum")
binding = {"source": "amq.direct", "destination_queue": "proton", "binding_key": "job", "arguments": {}}
assert manage("POST", "/bindings", binding)[0] == "204"

lost = connection.create_sender("/exchanges/amq.direct/nowhere").send(Message(body="lost"), error_states=[])
assert lost.remote_state == Delivery.RELEASED

sender = connection.create_sender("/exchanges/amq.direct/job")
bodies = [{"town": "Malmö", "numbers": [1, 2.5, None]}, os.urandom(1_000_000), "doomed"]
for body in bodies:
    assert sender.send(Message(body=body, durable=True, properties={"tenant": "a"})).remote_state == Delivery.ACCEPTED

receiver = connection.create_receiver("/queues/proton", credit=10)
messages = [receiver.receive() for _ in bodies]
assert [(it.body, it.properties, it.first_acquirer) for it in messages] == [(it, {"tenant": "a"}, True) for it in bodies]
receiver.release(delivered=False)
receiver.accept()
receiver.reject()
again = receiver.receive()
assert (again.body, again.first_acquirer) == (bodies[0], False)
receiver.accept()
receiver.close()

letters = connection.create_receiver("/queues/proton.dead", options=AtMostOnce())
letter = letters.receive()
letters.close()
assert (letter.body, letter.annotations["x-first-death-reason"]) == ("doomed", "rejected")

for name in ["proton", "proton.dead"]:
    # Proton would leave out a body of None, and a message must have one.
    assert manage("DELETE", f"/queues/{name}", {}) == ("200", {"message_count": 0})
connection.close()
# Their destructors fail once the interpreter is shutting down.
del responses, receiver, letters
