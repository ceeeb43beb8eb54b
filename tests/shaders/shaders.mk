# tests/python/test_other_gpus.py takes DXC and FXC from the npm package of Dawn.
test-slow: web-packages
