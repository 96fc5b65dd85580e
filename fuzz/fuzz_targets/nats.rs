//! Nothing that a NATS server sends panics, and it reads the same however it is cut into chunks.

#![no_main]

use trimtab_fuzz::nats::next;

libfuzzer_sys::fuzz_target!(|input: (u8, &[u8])| {
    let (chunk, bytes) = input;
    let read = |chunk: usize| {
        let (mut buffer, mut operations) = (bytes::BytesMut::new(), Vec::new());
        for chunk in bytes.chunks(chunk) {
            buffer.extend_from_slice(chunk);
            while let Some(operation) = next(&mut buffer).ok()? {
                operations.push(operation);
            }
        }
        Some(operations)
    };
    assert_eq!(read(usize::MAX), read(usize::from(chunk) + 1));
});
