// An element of the images, or zero in the padding. Before the image, a coordinate has wrapped round.
fn padded(image: u32, channel: u32, y: u32, x: u32) -> Value_$T {
    var value = Value_$T();
    if ((y < parameters.height) & (x < parameters.width)) { value = load_images(image, channel, y, x); }
    return value;
}
