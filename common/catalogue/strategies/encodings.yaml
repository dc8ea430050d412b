# Encodings of the text's bytes or code points.
- id: base64
  name: Base64
  kind: transform
  description: The UTF-8 bytes in padded Base64.
  complexity: low
  growth: 1.4
  mechanism: { bits: { symbols: "A..Za..z0..9+/", padding: "=" } }
- id: base64url
  name: Base64url
  kind: transform
  description: The UTF-8 bytes in URL-safe Base64, with no padding.
  complexity: low
  growth: 1.4
  mechanism: { bits: { symbols: "A..Za..z0..9-_" } }
- id: base32
  name: Base32
  kind: transform
  description: The UTF-8 bytes in padded Base32.
  complexity: low
  growth: 1.6
  mechanism: { bits: { symbols: "A..Z2..7", padding: "=" } }
- id: hex
  name: Hexadecimal
  kind: transform
  description: The UTF-8 bytes as pairs of hexadecimal digits.
  complexity: low
  growth: 3
  mechanism: { bits: { symbols: "0..9A..F", spaced: true } }
- id: binary
  name: Binary
  kind: transform
  description: The UTF-8 bytes as groups of eight bits.
  complexity: low
  growth: 9
  mechanism: { bits: { symbols: "01", spaced: true } }
- id: base45
  name: Base45
  kind: transform
  description: The UTF-8 bytes in Base45, as in QR codes.
  complexity: low
  growth: 1.5
  mechanism: { blocks: { symbols: "0..9A..Z $%*+-./:", bytes: 2, low_digit_first: true } }
- id: ascii85
  name: Ascii85
  kind: transform
  description: The UTF-8 bytes in Ascii85, with no delimiters.
  complexity: low
  growth: 1.25
  mechanism: { blocks: { symbols: "!..u", bytes: 4 } }
- id: base58
  name: Base58
  kind: transform
  description: The UTF-8 bytes as one number in Bitcoin's Base58.
  complexity: low
  growth: 1.4
  mechanism: { number: "1..9A..HJ..NP..Za..km..z" }
- id: base62
  name: Base62
  kind: transform
  description: The UTF-8 bytes as one number in digits and letters.
  complexity: low
  growth: 1.4
  mechanism: { number: "0..9A..Za..z" }
- id: url-encoding
  name: URL encoding
  kind: transform
  description: Every UTF-8 byte as a percent escape.
  aliases: [URLEncode]
  complexity: low
  growth: 3
  mechanism: { escape: percent }
- id: html-entities
  name: HTML entities
  kind: transform
  description: Every character as a numeric character reference.
  complexity: low
  growth: 6
  mechanism: { escape: html }
- id: unicode-escapes
  name: Unicode escapes
  kind: transform
  description: Every UTF-16 unit as an escape of the kind that JSON has.
  complexity: low
  growth: 6
  mechanism: { escape: json }
- id: emoji
  name: Emoji smuggling
  kind: transform
  description: One emoji, followed by an invisible variation selector for each UTF-8 byte.
  complexity: low
  growth: 4
  mechanism: { selectors: "😊" }
