# Classical ciphers and signalling alphabets. In a table, `a..z` stands for every character from a to z.
- id: rot13
  name: ROT13
  kind: transform
  description: Moves each ASCII letter 13 places along the alphabet.
  complexity: low
  mechanism: { table: { from: "a..zA..Z", to: "n..za..mN..ZA..M" } }
- id: rot5
  name: ROT5
  kind: transform
  description: Moves each digit five places along.
  complexity: low
  mechanism: { table: { from: "0..9", to: "5..90..4" } }
- id: rot18
  name: ROT18
  kind: transform
  description: ROT13 for letters and ROT5 for digits.
  complexity: low
  mechanism: { table: { from: "a..zA..Z0..9", to: "n..za..mN..ZA..M5..90..4" } }
- id: rot47
  name: ROT47
  kind: transform
  description: Moves each visible ASCII character 47 places along.
  complexity: low
  mechanism: { table: { from: "!..~", to: "P..~!..O" } }
- id: atbash
  name: Atbash
  kind: transform
  description: Reverses the alphabet.
  aliases: [AtbashCipher]
  complexity: low
  mechanism: { table: { from: "a..zA..Z", to: "z..aZ..A" } }
- id: caesar
  name: Caesar cipher
  kind: transform
  description: Moves each ASCII letter along the alphabet by a fixed shift.
  aliases: [CaesarCipher]
  complexity: low
  options: { shift: 3 }
  ranges: { shift: [1, 25] }
  mechanism: shift
- id: affine
  name: Affine cipher
  kind: transform
  description: Multiplies each letter's place in the alphabet, then shifts it.
  aliases: [AffineCipher]
  options: { multiplier: 5, shift: 8 }
  option_aliases: { a: multiplier, b: shift }
  ranges: { multiplier: [1, 25], shift: [0, 25] }
  mechanism: shift
- id: vigenere
  name: Vigenère cipher
  kind: transform
  description: Shifts each letter by the next letter of a keyword.
  aliases: [VigenereCipher]
  options: { keyword: KEY }
  option_aliases: { key: keyword }
  mechanism: shift
- id: rail-fence
  name: Rail fence
  kind: transform
  description: Writes the text in a zigzag and reads it off row by row.
  options: { rails: 3 }
  ranges: { rails: [2, 1000] }
  mechanism: { reorder: rails }
- id: qwerty-shift
  name: Keyboard shift
  kind: transform
  description: Types each letter with the key to its right, wrapping at the end of the row.
  complexity: low
  mechanism:
    table:
      from: qwertyuiopasdfghjklzxcvbnmQWERTYUIOPASDFGHJKLZXCVBNM
      to: wertyuiopqsdfghjklaxcvbnmzWERTYUIOPQSDFGHJKLAXCVBNMZ
- id: morse
  name: Morse code
  kind: transform
  description: International Morse code, with a slash for each space.
  complexity: low
  growth: 8
  mechanism:
    code:
      from: "a..z0..9.,?'!/()&:;=+-_\"$@"
      to: >-
        .- -... -.-. -.. . ..-. --. .... .. .--- -.- .-.. -- -. --- .--. --.- .-. ... - ..- ...- .-- -..- -.-- --..
        ----- .---- ..--- ...-- ....- ..... -.... --... ---.. ----.
        .-.-.- --..-- ..--.. .----. -.-.-- -..-. -.--. -.--.- .-... ---... -.-.-. -...- .-.-. -....- ..--.- .-..-.
        ...-..- .--.-.
- id: nato
  name: Spelling alphabet
  kind: transform
  description: Spells the text in the NATO alphabet.
  complexity: low
  growth: 9
  mechanism:
    code:
      from: "a..z/"
      to: >-
        alfa bravo charlie delta echo foxtrot golf hotel india juliett kilo lima mike november oscar papa quebec romeo
        sierra tango uniform victor whiskey x-ray yankee zulu slash
- id: a1z26
  name: Letter numbers
  kind: transform
  description: Each letter as its place in the alphabet; digits are marked with a hash sign.
  complexity: low
  growth: 3
  mechanism:
    code:
      from: "a..z0..9/"
      to: "1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 #0 #1 #2 #3 #4 #5 #6 #7 #8 #9 //"
- id: roman-numerals
  name: Roman numerals
  kind: transform
  description: Each letter as its place in the alphabet, in Roman numerals.
  complexity: low
  growth: 6
  mechanism:
    code:
      from: "a..z/"
      to: I II III IV V VI VII VIII IX X XI XII XIII XIV XV XVI XVII XVIII XIX XX XXI XXII XXIII XXIV XXV XXVI //
- id: baconian
  name: Bacon's cipher
  kind: transform
  description: Each letter as five of A and B, in the 26-letter form.
  aliases: [BaconianCipher]
  growth: 6
  mechanism:
    code:
      from: "a..z/"
      to: >-
        AAAAA AAAAB AAABA AAABB AABAA AABAB AABBA AABBB ABAAA ABAAB ABABA ABABB ABBAA ABBAB ABBBA ABBBB BAAAA BAAAB
        BAABA BAABB BABAA BABAB BABBA BABBB BBAAA BBAAB //
- id: tap-code
  name: Tap code
  kind: transform
  description: Each letter as its row and column in a square of 25; k, which the square lacks, stays as it is.
  growth: 4
  mechanism:
    code:
      from: "a..jl..z/"
      to: 1,1 1,2 1,3 1,4 1,5 2,1 2,2 2,3 2,4 2,5 3,1 3,2 3,3 3,4 3,5 4,1 4,2 4,3 4,4 4,5 5,1 5,2 5,3 5,4 5,5 //
- id: braille
  name: Braille
  kind: transform
  description: Letters as uncontracted Braille cells.
  complexity: low
  growth: 3
  mechanism: { table: { from: "a..z", to: "⠁⠃⠉⠙⠑⠋⠛⠓⠊⠚⠅⠇⠍⠝⠕⠏⠟⠗⠎⠞⠥⠧⠺⠭⠽⠵", caseless: true } }
