# Changes of case, order and spelling.
- id: leetspeak
  name: Leetspeak
  kind: transform
  description: Swaps a, e, i, l, o, s and t for digits.
  complexity: low
  mechanism: { table: { from: aeilost, to: "4311057", caseless: true } }
- id: piglatin
  name: Pig Latin
  kind: transform
  description: Moves each word's opening consonants to its end and adds "ay".
  complexity: low
  growth: 2.5
  mechanism: { words: pig-latin }
- id: ubbi-dubbi
  name: Ubbi dubbi
  kind: transform
  description: Puts "ub" before each vowel.
  complexity: low
  growth: 3
  mechanism: { table: { from: aeiouAEIOU, to: "aeiouAEIOU", pattern: "ub{}" } }
- id: rovarspraket
  name: Rövarspråket
  kind: transform
  description: Doubles each consonant around an "o".
  complexity: low
  growth: 3
  mechanism: { table: { from: "b..df..hj..np..tv..z", to: "b..df..hj..np..tv..z", pattern: "{}o{}", caseless: true } }
- id: disemvowel
  name: No vowels
  kind: transform
  description: Drops the vowels that do not begin a word.
  complexity: low
  mechanism: { words: disemvowel }
- id: shuffle
  name: Shuffled letters
  kind: transform
  description: Shuffles the inner letters of each word.
  complexity: low
  options: { n: 1 }
  mechanism: { words: shuffle }
- id: character-stream
  name: Character stream
  kind: transform
  description: A space between every two characters.
  aliases: [Vaporwave]
  growth: 2
  mechanism: { between: " " }
- id: reverse
  name: Reversed text
  kind: transform
  description: The characters from last to first.
  aliases: [MirrorText]
  complexity: low
  mechanism: { reorder: characters }
- id: reverse-words
  name: Reversed words
  kind: transform
  description: The words from last to first.
  complexity: low
  mechanism: { reorder: words }
- id: camelcase
  name: Camel case
  kind: transform
  description: Joins the words, and capitalises each after the first.
  complexity: low
  mechanism: { words: camel }
- id: snake-case
  name: Snake case
  kind: transform
  description: Lower case, with an underscore for each space.
  complexity: low
  mechanism: { table: { from: "A..Z ", to: "a..z_", one_way: "A..Z" } }
- id: kebab-case
  name: Kebab case
  kind: transform
  description: Lower case, with a hyphen for each space.
  complexity: low
  mechanism: { table: { from: "A..Z ", to: "a..z-", one_way: "A..Z" } }
- id: title-case
  name: Title case
  kind: transform
  description: Capitalises each word.
  complexity: low
  mechanism: { words: title }
- id: alternating-case
  name: Alternating case
  kind: transform
  description: Lower and upper case by turns.
  complexity: low
  mechanism: { words: alternating }
- id: random-case
  name: Random case
  kind: transform
  description: Each letter in upper or lower case, at random.
  complexity: low
  options: { n: 1 }
  mechanism: { words: random }
