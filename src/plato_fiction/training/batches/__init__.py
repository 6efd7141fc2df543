"""sources -> samples -> packed rows -> batches"""
