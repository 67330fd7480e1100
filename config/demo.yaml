# The project, the task and the scripted replies of `tierwork demo`. Each reply is a tool's name and its input.
task: Give the shop a discount for bulk orders and a printed receipt. Gift cards never get the discount.

files:
  README.md: |
    # Shop

    Prices are in cents.
  shop/__init__.py: ""
  shop/cart.py: |
    def total(lines):
        """The price of (name, unit price, quantity) lines."""
        return sum(price * quantity for _, price, quantity in lines)
  tests/__init__.py: ""
  tests/test_discount.py: |
    from unittest import TestCase

    from shop.discount import discount


    class Discount(TestCase):
        def test_none_below_ten(self):
            self.assertEqual(discount(100, 9), 0)

        def test_a_tenth_from_ten_on(self):
            self.assertEqual(discount(100, 10), 100)

        def test_half_a_cent_goes_to_the_customer(self):
            self.assertEqual(discount(15, 11), 17)
  tests/test_money.py: |
    from unittest import TestCase

    from shop.money import euros


    class Money(TestCase):
        def test_two_decimals(self):
            self.assertEqual(euros(1205), "12.05")
  tests/test_receipt.py: |
    from unittest import TestCase

    from shop.receipt import receipt


    class Receipt(TestCase):
        def test_shows_the_discount(self):
            self.assertEqual(receipt([("Tea", 250, 10)]), "10 x Tea: 25.00\nDiscount: 2.50\nTotal: 22.50")

replies:
  "@plan":
    - submit_profile: {category: medium_change, risk: R1, confidence: 0.9}
    - glob: {pattern: "**/*.py"}
      read_file: {path: tests/test_receipt.py}
    - submit_plan:
        goal: Give the shop a discount for bulk orders and a printed receipt
        checks: [python3 -m unittest]
        protected: [tests]
        subtasks:
          - id: discount
            name: Add the bulk discount
            brief: Write discount(price, quantity), which is a tenth of the line from ten items on, in whole cents.
            outputs: [shop/discount.py]
            checks: [python3 -m unittest tests.test_discount]
          - id: money
            name: Format money
            brief: Write euros(cents), which gives an amount with two decimals.
            outputs: [shop/money.py]
            checks: [python3 -m unittest tests.test_money]
          - id: receipt
            name: Print a receipt
            deps: [discount, money]
            brief: Write receipt(lines), with a line per item, the discount and the total.
            outputs: [shop/receipt.py]
            checks: [python3 -m unittest tests.test_receipt]
          - id: docs
            name: Describe the discount
            deps: [receipt]
            brief: Say in the README when the discount applies and how to print a receipt.
            outputs: [README.md]

  discount:
    - write_file:
        path: shop/discount.py
        content: |
          def discount(price, quantity):
              """A tenth off from ten items on, in cents."""
              return price * quantity // 10 if quantity >= 10 else 0
    - finish: {summary: "discount(price, quantity) is in shop/discount.py."}
    # The test of half a cent fails. The fix on the same tier rounds half to even, and fails it again.
    - edit_file: {path: shop/discount.py, old: price * quantity // 10, new: round(price * quantity / 10)}
    - finish: {summary: The discount is now rounded.}
    # Promoted.
    - read_file: {path: shop/discount.py}
    - edit_file: {path: shop/discount.py, old: round(price * quantity / 10), new: (price * quantity + 5) // 10}
      bash: {command: python3 -m unittest tests.test_discount}
    - finish: {summary: "discount(price, quantity) is in shop/discount.py. It rounds half up, which round() does not."}

  money:
    - write_file:
        path: shop/money.py
        content: |
          def euros(cents):
              return f"{cents // 100}.{cents % 100:02}"
    - finish: {summary: euros(cents) is in shop/money.py.}

  receipt:
    - write_file:
        path: shop/receipt.py
        content: |
          from shop.cart import total
          from shop.discount import discount
          from shop.money import euros


          def receipt(lines):
              off = sum(discount(price, quantity) for _, price, quantity in lines)
              rows = [f"{quantity} x {name}: {euros(price * quantity)}" for name, price, quantity in lines]
              return "\n".join([*rows, f"Discount: {euros(off)}", f"Total: {euros(total(lines) - off)}"])
      bash: {command: python3 -m unittest}
    - finish: {summary: receipt(lines) is in shop/receipt.py.}

  docs:
    - read_file: {path: README.md}
    - edit_file:
        path: README.md
        old: Prices are in cents.
        new: Prices are in cents. From ten of one item on, that line is a tenth cheaper. `receipt(lines)` prints a receipt.
    - finish: {summary: The README describes the discount and the receipt.}

  # The plan left the gift cards out, and no test covers them.
  "review of @final":
    - bash:
        command: python3 -c 'from shop.receipt import receipt; print(receipt([("Gift card", 1000, 10)]))'
    - submit_verdict:
        passed: false
        requirements:
          - {text: Bulk orders get a discount, met: true, evidence: The tests cover nine and ten items and half a cent.}
          - {text: A receipt can be printed, met: true, evidence: I printed one., tried: true}
          - {text: Gift cards never get the discount, met: false, evidence: Ten gift cards of 10.00 came to 90.00., tried: true}
    # After the repair.
    - bash:
        command: python3 -c 'from shop.receipt import receipt; print(receipt([("Gift card", 1000, 10), ("Tea", 250, 10)]))'
    - submit_verdict:
        passed: true
        requirements:
          - {text: Bulk orders get a discount, met: true, evidence: Ten teas of 2.50 got 2.50 off., tried: true}
          - {text: A receipt can be printed, met: true, evidence: I printed one with two lines., tried: true}
          - {text: Gift cards never get the discount, met: true, evidence: Ten gift cards beside them got nothing off., tried: true}
        confidence: 0.95
        open_points: [A gift card is told by its name alone.]

  repair-1:
    - read_file: {path: shop/receipt.py}
    - edit_file:
        path: shop/receipt.py
        old: for _, price, quantity in lines)
        new: for name, price, quantity in lines if name != "Gift card")
    - finish:
        summary: Gift cards no longer get the bulk discount.
        commit_message: Leave gift cards out of the bulk discount
