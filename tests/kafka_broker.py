"""A real Kafka broker on loopback, from the jars in PARKA_KAFKA_LIBS, and a client to feed it."""

import json
import os
import socket
import subprocess
import time
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewPartitions, NewTopic

PATIENCE_SECONDS = 120
USER, PASSWORD = "parkatest", "parkatest-secret"


def _free_ports(count: int) -> list[int]:
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def _encoded(value: object) -> bytes | None:
    if value is None or isinstance(value, bytes):
        return value
    return (value if isinstance(value, str) else json.dumps(value)).encode()


class Broker:
    """`address` is open to all. `sasl_address` has TLS by `certificate`, and SASL PLAIN for USER and PASSWORD."""

    def __init__(self, folder: Path, quick_start: bool = True) -> None:
        plain, sasl, controller = self._ports = _free_ports(3)
        self.address, self.sasl_address = f"127.0.0.1:{plain}", f"127.0.0.1:{sasl}"
        self._process: subprocess.Popen[bytes] | None = None
        self._folder, self._properties = folder, folder / "server.properties"
        self.certificate = folder / "certificate.pem"
        folder.mkdir(parents=True, exist_ok=True)
        java = Path(os.environ["JAVA_HOME"], "bin", "java") if "JAVA_HOME" in os.environ else "java"
        self._java = [str(java), "-Xmx512m", "-XX:+UseSerialGC", "-cp", f"{os.environ['PARKA_KAFKA_LIBS']}/*"]
        if quick_start:
            self._java.append("-XX:TieredStopAtLevel=1")
        login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{controller}",
            "listeners": f"PLAINTEXT://{self.address},SASL_SSL://{self.sasl_address},"
            f"CONTROLLER://127.0.0.1:{controller}",
            "controller.listener.names": "CONTROLLER",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self._make_keys(),
            "log.dirs": folder / "data",
            "log.cleaner.backoff.ms": 100,
            "log.cleaner.dedupe.buffer.size": 4 << 20,
            "auto.create.topics.enable": "false",
            "broker.heartbeat.interval.ms": 200,
            "broker.session.timeout.ms": 4000,
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.min.isr": 1,
        }
        self._properties.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        tool = ["kafka.tools.StorageTool", "format", "-t", "parkaTestCluster000000", "-c", str(self._properties)]
        subprocess.run([*self._java, *tool], capture_output=True, check=True)

    def _make_keys(self) -> Path:
        keys = self._folder / "keys.pem"
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1"
        names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", str(keys), "-out", str(self.certificate)]
        subprocess.run([*request.split(), *names], capture_output=True, check=True)
        keys.write_text(keys.read_text() + self.certificate.read_text())
        return keys

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(kill=True)

    def _settings(self) -> dict[str, Any]:
        return {"bootstrap.servers": self.address, "log_level": 0, "reconnect.backoff.max.ms": 200}

    def start(self) -> None:
        """Returns once every partition has its leader."""
        log = self._folder / "broker.log"
        with log.open("ab") as output:
            # setpriv ends the broker with its parent, however that ends.
            command = ["setpriv", "--pdeathsig", "KILL", *self._java, "kafka.Kafka", str(self._properties)]
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        self._admin = AdminClient(self._settings())
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self._has_leaders():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop(kill=True)
                raise RuntimeError(f"the broker did not start:\n{log.read_text()}")
            time.sleep(0.1)

    def _has_leaders(self) -> bool:
        try:
            topics = self._admin.list_topics(timeout=1).topics.values()
        except KafkaException:
            return False
        return all(partition.leader == 1 for topic in topics for partition in topic.partitions.values())

    def stop(self, kill: bool = False) -> None:
        if self._process:
            del self._admin
            (self._process.kill if kill else self._process.terminate)()
            self._process.wait()
            self._process = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def _await_partitions(self, topic: str, count: int) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            known = self._admin.list_topics(timeout=PATIENCE_SECONDS).topics.get(topic)
            if (len(known.partitions) if known else 0) == count:
                return
            if time.monotonic() > deadline:
                raise RuntimeError(f"{topic} never came to {count} partitions")
            time.sleep(0.02)

    def create_topic(self, partitions: int = 1, name: str | None = None, settings: dict[str, str] | None = None) -> str:
        """Gives the name, which by default is a new one."""
        name = name or f"topic-{uuid.uuid4().hex[:12]}"
        self._admin.create_topics([NewTopic(name, partitions, 1, config=settings or {})])[name].result()
        self._await_partitions(name, partitions)
        return name

    def grow_topic(self, topic: str, partitions: int) -> None:
        self._admin.create_partitions([NewPartitions(topic, partitions)])[topic].result()
        self._await_partitions(topic, partitions)

    def delete_topic(self, topic: str) -> None:
        self._admin.delete_topics([topic])[topic].result()
        self._await_partitions(topic, 0)

    def expire(self, topic: str, partition: int, before: int) -> None:
        """Removes the messages below an offset, as retention does."""
        for outcome in self._admin.delete_records([TopicPartition(topic, partition, before)]).values():
            outcome.result()

    def offsets(self, topic: str) -> list[int]:
        """Those of the first partition that hold a message."""
        reading = {"group.id": "unused", "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = Consumer({**self._settings(), **reading, "fetch.wait.max.ms": 10})
        consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
        found = []
        while (message := consumer.poll(PATIENCE_SECONDS)) is not None and not message.error():
            found.append(message.offset() or 0)
        consumer.close()
        return found

    def producer(self, settings: dict[str, Any] | None = None) -> Producer:
        return Producer({**self._settings(), "enable.idempotence": True, "retry.backoff.ms": 20, **(settings or {})})

    def produce(self, topic: str, messages: Iterable[Any], partition: int = -1) -> None:
        """Returns once the broker has each message, exactly once.

        A message is a value or a tuple of key, value and perhaps headers. Bytes and text go as they are, None as null,
        the rest as JSON.
        """
        # A new producer takes a second to find the topic, unless it is asked to.
        producer = self.producer()
        producer.list_topics(topic, PATIENCE_SECONDS)
        failures: list[KafkaError] = []

        def note(error: KafkaError | None, _: object) -> None:
            if error:
                failures.append(error)

        for count, message in enumerate(messages, 1):
            key, value, *more = message if isinstance(message, tuple) else (None, message)
            headers = more[0] if more else {}
            producer.produce(topic, _encoded(value), _encoded(key), partition, on_delivery=note, headers=headers)
            if count % 50_000 == 0:
                producer.flush(PATIENCE_SECONDS)
        if producer.flush(PATIENCE_SECONDS) or failures:
            raise RuntimeError(f"not every message was delivered: {failures[:1]}")
