"""Small tables that go with the data: locations, labels and rates."""
