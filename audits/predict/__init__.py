"""What one pack says of images: classes, reasons and rankings."""
