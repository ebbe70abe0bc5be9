import pytest

from gateway_plugin.config.allow_list import check_pattern, is_allowed

PATTERNS = [
    "https://*.Example.com",
    "http://192.0.2.0/24",
    "http://localhost:9001",
    "http://[2001:db8::]/32:8000",
]


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://gpu-1.example.com/v1", True),
        ("https://A.b.EXAMPLE.com:8443/openai/v1", True),
        ("http://192.0.2.7:8000/v1", True),
        ("http://localhost:9001", True),
        ("http://[2001:db8::1]:8000/v1", True),
        ("http://[2001:db8::1]/v1", False),
        ("http://gpu-1.example.com/v1", False),
        ("https://notexample.com/v1", False),
        ("https://a.example.com.test/v1", False),
        ("https://a.example.com@other.test/v1", False),
        ("https://other.test\\.example.com/v1", False),
        ("https://other.test/.example.com", False),
        ("http://192.0.2.7.other.test/v1", False),
        ("http://192.0.3.7/v1", False),
        ("http://localhost:9002/v1", False),
        ("http://localhost:9001/v1/../admin", False),
        ("http://localhost:9001/v1\n", False),
    ],
)
def test_a_url_must_match_in_scheme_host_and_port(url, allowed):
    assert is_allowed(url, map(check_pattern, PATTERNS)) is allowed


@pytest.mark.parametrize(
    "pattern", ["example.com", "https://*", "http://192.0.2.*", "http://a.test/v1", "http://a/8"]
)
def test_a_pattern_that_would_not_mean_what_it_seems_to_is_refused(pattern):
    with pytest.raises(ValueError, match=r"expected a scheme|IPv4"):
        check_pattern(pattern)
