"""Models that go on learning as rows arrive."""
