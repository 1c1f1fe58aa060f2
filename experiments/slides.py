"""The figure of the slides' four experiments, as `imab demo` draws it. Usage: python slides.py FOLDER"""

import sys

import imab_jax as imab

if __name__ == "__main__":
    print(imab.demo.run(sys.argv[1] if len(sys.argv) > 1 else "out").round(2).to_string())
