// The Mach-O header, which image.ld puts first in the file, and the program's first instructions.

#ifdef __powerpc64__
#define WORD .quad
#define MAGIC 0xfeedfacf
#define CPU_TYPE 0x01000012
#define LC_SEGMENT 0x19
#define THREAD_STATE 5
#else
#define WORD .long
#define MAGIC 0xfeedface
#define CPU_TYPE 18
#define LC_SEGMENT 1
#define THREAD_STATE 1
#endif

#define CPU_SUBTYPE_ALL 0
#define MH_EXECUTE 2
#define MH_NOUNDEFS 1
#define LC_UNIXTHREAD 5
#define ONLY_INSTRUCTIONS 0x80000400
#define READ 1
#define WRITE 2
#define EXECUTE 4

.macro name text
.Lname\@:
        .ascii  "\text"
        .zero   16 - (. - .Lname\@)
.endm

// The command runs to the next label 1, so that sections may follow.
.macro segment title, address, size, offset, file_size, protection, sections
.Lsegment\@:
        .long   LC_SEGMENT, 1f - .Lsegment\@
        name    \title
        WORD    \address, \size, \offset, \file_size
        .long   \protection, \protection, \sections, 0
.endm

// The 64-bit header and section each end in one more reserved word.
.macro reserved_in_64_bits
#ifdef __powerpc64__
        .long   0
#endif
.endm

        .section .macho_header, "a"
        .long   MAGIC, CPU_TYPE, CPU_SUBTYPE_ALL, MH_EXECUTE
        .long   5, .Lcommands_end - .Lcommands, MH_NOUNDEFS
        reserved_in_64_bits

.Lcommands:
        segment __PAGEZERO, 0, image_text, 0, 0, 0, 0
1:      segment __TEXT, image_text, image_text_size, 0, image_text_size, READ|EXECUTE, 1
        // The kernel ignores sections. This one is for otool and gdb.
        name    __text
        name    __TEXT
        WORD    image_code, image_code_size
        .long   image_code_offset, 2, 0, 0, ONLY_INSTRUCTIONS, 0, 0
        reserved_in_64_bits
1:      segment __CONST, image_const, image_const_size, image_text_size, image_const_size, READ, 0
1:      segment __DATA, image_data, image_data_size, image_data_offset, image_data_file_size, \
                READ|WRITE, 0

1:      .long   LC_UNIXTHREAD, .Lcommands_end - 1b
        .long   THREAD_STATE, (.Lcommands_end - .Lstate) / 4
.Lstate:
        WORD    image_entry, 0          // srr0, srr1
        .rept   32                      // r0 to r31; a zero r1 asks for the usual stack
        WORD    0
        .endr
        .long   0                       // cr
        WORD    0, 0, 0                 // xer, lr, ctr
#ifndef __powerpc64__
        .long   0                       // mq
#endif
        .long   0xffffffff              // vrsave: see kAllVectorRegisters in kernel.cpp
.Lcommands_end:

// r1 points at argc, and is aligned only to a word. Calls StartProgram(r1) on a first frame.
        .text
        .balign 4
        .globl  image_entry
image_entry:
        mr      3, 1
        li      0, 0
#ifdef __powerpc64__
        lis     2, .TOC.@h
        ori     2, 2, .TOC.@l
        clrrdi  1, 1, 4
        stdu    0, -128(1)
#else
        clrrwi  1, 1, 4
        stwu    0, -16(1)
#endif
        bl      StartProgram
        nop
        trap

        .section .note.GNU-stack, "", @progbits
