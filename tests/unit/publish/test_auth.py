from moodprint.publish.auth import TokenBucket
from tests.support.fixtures import FakeClock


def test_token_bucket_allows_its_capacity_and_then_its_refill_rate():
    clock = FakeClock()
    bucket = TokenBucket(capacity=5, refill_rate=2, clock=clock)
    for elapsed_seconds, expected_count in [(0, 5), (0.25, 0), (1.25, 3), (3600, 5)]:
        clock.now += elapsed_seconds
        assert sum(bucket.consume_token() for _ in range(20)) == expected_count
