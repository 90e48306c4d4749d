"""The commands behind tools/mk/source.mk."""

import argparse
import sys
from pathlib import Path

from series import mail, store, tree
from series.git import Git, SeriesError
from series.layout import OUR_ASM_DIR, Layout


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="series", description=__doc__)
    for option in ("--store", "--patches", "--overlay"):
        parser.add_argument(option, type=Path, required=True)
    parser.add_argument("--asm-dir", type=Path, default=OUR_ASM_DIR)
    commands = parser.add_subparsers(dest="command", required=True)

    command = commands.add_parser("import", help="put the base in the store")
    command.add_argument("tarball", type=Path)
    command = commands.add_parser("apply", help="write the patched tree's name to a file")
    command.add_argument("--local", type=Path, help="patches to go on top of the whole series")
    command.add_argument("flavour", choices=("series", "stock", "unfixed"))
    command.add_argument("id_file", type=Path)
    command = commands.add_parser("checkout", help="bring a build directory to that tree")
    command.add_argument("id_file", type=Path)
    command.add_argument("directory", type=Path)
    command = commands.add_parser("tree", help="make or update a git tree to edit")
    command.add_argument("directory", type=Path)
    command = commands.add_parser("export", help="write that tree's commits back")
    command.add_argument("--overwrite", action="store_true")
    command.add_argument("directory", type=Path)
    command = commands.add_parser("rebase", help="move that tree to a new base, and export it")
    command.add_argument("directory", type=Path)
    command.add_argument("tarball", type=Path)
    command = commands.add_parser("mail", help="write the series as mails")
    command.add_argument("cover_letter", type=Path)
    command.add_argument("directory", type=Path)
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    git, layout = Git(args.store), Layout(args.patches, args.overlay, args.asm_dir)
    match args.command:
        case "import":
            print(f"Unpacking {args.tarball}")
            git("tag", "--force", "base", store.import_tarball(git, args.tarball))
        case "apply":
            stock, fixes = args.flavour != "series", args.flavour != "unfixed"
            head = store.apply(git, layout, stock=stock, fixes=fixes)
            name = git("rev-parse", f"{head}^{{tree}}")
            if args.local and not stock:
                name = store.apply_local(git, name, args.local)
            if not args.id_file.exists() or args.id_file.read_text() != name:
                args.id_file.write_text(name)
        case "checkout":
            store.checkout(git, args.id_file.read_text(), args.directory)
        case "tree":
            tree.update(git, layout, args.directory)
            print(f"Edit and commit in {args.directory}, then run make export.")
        case "export":
            tree.export(layout, args.directory, overwrite=args.overwrite)
            print(f"Exported {args.directory} to {layout.patches} and {layout.overlay}.")
        case "rebase":
            new_base = store.import_tarball(git, args.tarball)
            for subject in tree.rebase(git, layout, args.directory, new_base):
                print(f"Dropped, as the new base has it: {subject}")
        case "mail":
            mail.write_mails(git, layout, args.cover_letter, args.directory)
            print(f"The mails are in {args.directory}, without a sign-off.")


try:
    main()
except SeriesError as error:
    sys.exit(f"error: {error}")
