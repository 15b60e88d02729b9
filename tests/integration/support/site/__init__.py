"""A site's real servers, started as plain processes. The tests in tests/site use them."""
