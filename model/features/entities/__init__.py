"""What cards share, such as an address or a device: its recent payments, and the features made of them."""
