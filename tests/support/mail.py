"""A real SMTP server on loopback."""

from email import message_from_bytes, policy

from aiosmtpd.controller import Controller

from meshgov.demo.postgres import free_port


class MailServer:
    def __init__(self):
        self.port, self.mails, self.refusals, self.running = free_port(), [], {}, None

    def start(self, **options):
        self.running = Controller(self, hostname="127.0.0.1", port=self.port, **options)
        self.running.start()

    def close(self):
        if self.running:
            self.running.stop()
        self.running = None

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refusals:
            return self.refusals[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.mails.append((envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default)))
        return "250 OK"

    def take(self):
        """Who got which subject since the last call."""
        mails, self.mails = self.mails, []
        return sorted((to.partition("@")[0], str(mail["Subject"])) for recipients, mail in mails for to in recipients)
